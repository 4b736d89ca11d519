#include "tbb/runner.hpp"

#include <new>
#include <utility>

namespace taskscope::detail {

void enqueue(const steal_request& request, tbb::task_arena* arena) noexcept {
  try {
    const auto serve = [request] { request.serve(request); };
    arena != nullptr ? arena->enqueue(serve) : tbb::this_task_arena::enqueue(serve);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
  }
}

// TBB destroys it whether it has run or was dropped.
class runner::task {
 public:
  explicit task(runner& owner) noexcept : owner_(&owner) {}
  task(task&& other) noexcept : owner_(std::exchange(other.owner_, nullptr)) {}

  ~task() {
    // Release: the pool (acquire) may then hand the runner out again.
    if (owner_ != nullptr) owner_->has_task_.store(false, std::memory_order_release);
  }

  void operator()() const noexcept {
    // Acquire: spawn() has written the rest (release).
    const bool is_recalled = owner_->stage_.load(std::memory_order_acquire) == stage::recalled;
    if (is_recalled && owner_->spawned_by_ == std::this_thread::get_id()) return;
    steal_request request = owner_->request_;
    request.was_recalled = is_recalled || owner_->stage_.exchange(stage::started) != stage::queued;
    request.serve(request);
  }

 private:
  runner* owner_;
};

void runner::spawn(const steal_request& request, bridge::seat here) noexcept {
  spawned_at_ = here;
  spawned_by_ = std::this_thread::get_id();
  request_ = request;
  has_task_.store(true, std::memory_order_relaxed);
  stage_.store(stage::queued, std::memory_order_release);
  // Under a tag of its own, a subtask's TBB algorithm never takes it, and wait() takes nothing
  // else.
  try {
    bridge::isolate(isolation(), [this] { group_.run(task(*this)); });
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the owner runs the subtasks
  }
}

bool runner::recall() noexcept {
  if (stage_.load(std::memory_order_relaxed) != stage::queued ||
      spawned_at_ != bridge::current_seat() || stage_.exchange(stage::recalled) != stage::queued) {
    return false;
  }
  wait();
  return true;
}

void runner::wait() noexcept {
  bridge::isolate(isolation(), [this] { group_.wait(); });
}

runner* runner_pool::acquire() noexcept {
  // Each release() lists at most one as busy, so checking two keeps up with them.
  for (int checked = 0; checked != 2 && !busy_.empty(); ++checked) release(*busy_.pop_front());
  if (idle_.empty()) return new (std::nothrow) runner;
  --idle_count_;
  return idle_.pop_front();
}

void runner_pool::release(runner& used) noexcept {
  constexpr std::size_t most_idle = 16;
  if (used.has_task_.load(std::memory_order_acquire)) {
    busy_.push_back(used);
  } else if (idle_count_ == most_idle) {
    used.wait();  // a task leaves its group a moment after its function is destroyed
    delete &used;
  } else {
    if (used.context_.is_group_execution_cancelled()) used.context_.reset();
    idle_.push_front(used);
    ++idle_count_;
  }
}

}  // namespace taskscope::detail
