#include "platform/tbb_bridge.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/version.h>

#include <cstddef>
#include <mutex>
#include <new>
#include <optional>

#include "platform/finally.hpp"

namespace taskscope::detail::bridge {
namespace {

namespace d1 = tbb::detail::d1;
namespace r1 = tbb::detail::r1;

// Its address names the thread.
[[gnu::tls_model("initial-exec")]] thread_local constinit char thread_marker = 0;

std::atomic<std::uint64_t>& value_of(d1::wait_context& count) noexcept {
  return count.*member(count_key{});
}

// this_task_arena::isolate() takes its tag from a stack address, so a task spawned in one call
// could not be waited for in another. The function behind it takes any tag.
template <std::invocable F>
void isolated(tag isolation, const F& fn) {
  if (dispatcher* const current = find_dispatcher(); current != nullptr && isolation != 0) {
    const finally restore([current, outer = current->isolation] { current->isolation = outer; });
    current->isolation = isolation;
    fn();
    return;
  }
  struct delegate final : d1::delegate_base {
    explicit delegate(const F& target) : fn(target) {}
    bool operator()() const override {
      fn();
      return true;
    }
    const F& fn;
  } call(fn);
  r1::isolate_within_arena(call, static_cast<std::intptr_t>(isolation));
}

// A wait only asks its context for an exception to rethrow.
void wait_isolated(d1::wait_context& count, context& group, tag isolation) noexcept {
  isolated(isolation, [&] { r1::wait(count, group); });
  value_of(count).load(std::memory_order_acquire);  // as the wait did, but seen by ThreadSanitizer
}

// The layout was read in the sources of 2021.8 to 2023.1. Each step is checked before the next.
dispatcher_address locate_dispatcher(d1::execution_data& data, const void* loop) noexcept {
  const int version = TBB_runtime_interface_version();
  if (portable || version < 12080 || version > 12190) return {};
  const auto* const found =
      reinterpret_cast<dispatcher*>(reinterpret_cast<char*>(&data) - offsetof(dispatcher, group));
  if (found->self != found || found->loop != loop || found->depth.outermost) return {};
  const std::optional<unsigned> key = os::key_of_thread_value(found->thread);
  constexpr std::uint8_t words_to_try = 8;  // r1::thread_data is larger than that
  for (std::uint8_t word = 0; key && word != words_to_try; ++word) {
    if (static_cast<const void* const*>(found->thread)[word] == found) {
      return {*key, find_thread_slot(*key, found->thread), word, true};
    }
  }
  return {};
}

class inline_task final : public d1::task {
 public:
  explicit inline_task(function_ref body) noexcept : body_(body) {
    value_of(count).store(1, std::memory_order_release);
  }

  task* execute(d1::execution_data& data) override {
    value_of(count).load(std::memory_order_acquire);
    if (thread_ == &thread_marker) {
      data_given = &data;
      body_();

      value_of(count).store(0, std::memory_order_relaxed);  // the only waiter is this thread
    } else {
      count.release();
    }
    return nullptr;
  }

  task* cancel(d1::execution_data& data) override { return execute(data); }

  d1::wait_context count{0};
  d1::execution_data* data_given = nullptr;  // set if it runs on the thread that made it

 private:
  function_ref body_;
  const void* thread_ = &thread_marker;
};

}  // namespace

constinit std::atomic<dispatcher_address> dispatchers{};

void locate_dispatchers() noexcept {
  static std::once_flag once;
  std::call_once(once, [] {
    isolated_context group;
    inline_task* running = nullptr;
    auto look = [&] {
      dispatchers.store(locate_dispatcher(*running->data_given, &running->count));
    };
    inline_task task(look);
    running = &task;
    isolated(0, [&] { r1::execute_and_wait(task, group, task.count, group); });
  });
  if (const dispatcher_address address = dispatchers.load(); address.slot != 0) {
    prepare_thread_slot(address.thread_key);
  }
}

void cancel(context& group) noexcept {
  if (dispatchers.load(std::memory_order_relaxed).known && !has_children(group)) {
    // oneTBB's own protocol: a child marks its parent, fences, and then copies the parent's flag.
    auto& cancelled = group.*member(cancelled_key{});
    cancelled.store(1);
    if ((group.*member(children_key{})).load() == 0) return;
    cancelled.store(0);  // or the call would take it for done, and not reach the child
  }
  group.cancel_group_execution();
}

void dispatch(context& group, tag isolation, function_ref body) noexcept {
  // execute_and_wait() runs its task here and now, unless a critical task with a matching tag is
  // queued. Then it spawns the task instead, and a thief may get it. There it does nothing, and is
  // tried again.
  for (;;) {
    inline_task task(body);
    const auto run = [&] { r1::execute_and_wait(task, group, task.count, group); };
    if (isolation != 0) {
      isolated(isolation, run);
    } else {
      run();
    }
    if (task.data_given != nullptr) return;
  }
}

void execute_in(tbb::task_arena& arena, function_ref body) noexcept {
  // oneTBB orders the hand-over both ways, but ThreadSanitizer cannot see into it.
  std::atomic<const function_ref*> handed;
  handed.store(&body, std::memory_order_release);
  arena.execute([&handed] {
    (*handed.load(std::memory_order_acquire))();
    handed.store(nullptr, std::memory_order_release);
  });
  handed.load(std::memory_order_acquire);
}

void latch::close() noexcept { value_of(count_).store(1, std::memory_order_relaxed); }

void latch::open() noexcept { count_.release(); }

void latch::wait(tag isolation) noexcept {
  context unused(context::isolated);
  wait_isolated(count_, unused, isolation);
}

d1::wait_context& runner::count() noexcept {
  // Its name changed in 2022.0.
  return [](auto& self) -> d1::wait_context& {
    if constexpr (requires { self.m_wait_ctx; }) {
      return self.m_wait_ctx;
    } else {
      return self.m_wait_vertex.get_context();
    }
  }(*this);
}

// Subtasks run under their lane's id with the top bit set. No address has either of the top bits.
tag runner::isolation() const noexcept {
  return reinterpret_cast<std::uintptr_t>(this) | tag{1} << 62;
}

void runner::prepare(const errand& job) noexcept {
  errand_ = job;
  taker_.store(nullptr, std::memory_order_relaxed);
  value_of(count()).store(1, std::memory_order_release);  // it was 0, and nobody is waiting
}

void runner::spawn(tbb::task_arena* arena) noexcept {
  try {
    isolated(isolation(), [&] {
      if (arena != nullptr) {
        submit(static_cast<task&>(*this), *arena, task_group::context(), true);
      } else {
        r1::spawn(*this, task_group::context());
      }
    });
  } catch (const std::bad_alloc&) {
    count().release();  // the owner runs the subtasks itself
  }
}

bool runner::is_queued() noexcept { return value_of(count()).load(std::memory_order_acquire) != 0; }

bool runner::take_back() noexcept {
  if (!is_queued()) return false;
  taker_.store(&thread_marker, std::memory_order_relaxed);
  // Not task_group::wait(), which would reset the context while subtasks may still run under it.
  wait_isolated(count(), task_group::context(), isolation());
  return taker_.load(std::memory_order_relaxed) == nullptr;
}

d1::task* runner::execute(d1::execution_data& /*data*/) {
  value_of(count()).load(std::memory_order_acquire);
  if (taker_.load(std::memory_order_relaxed) == &thread_marker) {
    taker_.store(nullptr, std::memory_order_relaxed);
    value_of(count()).store(0, std::memory_order_relaxed);
    return nullptr;
  }
  const errand job = errand_;
  count().release();  // from here on this object may be gone; the dispatch loop allows for that
  job.work(job);
  return nullptr;
}

bool can_enqueue(const tbb::task_arena* arena) noexcept {
  using tbb::global_control;
  return (arena != nullptr ? arena->max_concurrency() : tbb::this_task_arena::max_concurrency()) >
             1 &&
         global_control::active_value(global_control::max_allowed_parallelism) > 1;
}

void enqueue(const errand& job, tbb::task_arena* arena) noexcept {
  try {
    const auto run = [job] { job.work(job); };
    if (arena != nullptr) {
      arena->enqueue(run);
    } else {
      tbb::this_task_arena::enqueue(run);
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the owner runs the subtasks
  }
}

void leave_scheduler() noexcept {
  // finalize() first frees the calling thread's state. It goes on to stop the workers only if its
  // handle is the last one, which `kept` prevents.
  if (tbb::this_task_arena::current_thread_index() == tbb::task_arena::not_initialized) return;
  const tbb::task_scheduler_handle kept{tbb::attach{}};
  tbb::task_scheduler_handle used{tbb::attach{}};
  tbb::finalize(used, std::nothrow);
}

}  // namespace taskscope::detail::bridge
