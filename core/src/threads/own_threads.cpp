#include "threads/own_threads.hpp"

#include <atomic>
#include <exception>
#include <stdexcept>
#include <utility>

#include "model/thread_state.hpp"
#include "reporting/messages.hpp"
#include "scheduling/graph.hpp"

namespace taskscope::detail {

struct own_threads::seat {
  thread_state_lease state = lease_thread_state();
  std::thread::id creator = std::this_thread::get_id();
  loot work;  // published by `settled`; empty if the thread is not needed
  std::atomic<bool> settled{false};
  std::atomic<bool> finished{false};
  std::shared_ptr<seat> ticket_hold;  // the ticket's share in this object
};

namespace {

// The caller holds the lock of the scope's thread.
bool can_start_at_once(const scope_node& scope) noexcept {
  return scope.max_concurrency == 0 || (scope.queue.empty() && scope.has_free_slot());
}

// Whether the subtask will run, as opposed to being parked or skipped, which any thread can do.
bool needs_thread(const scope_node& scope, subtask_record& record) noexcept {
  return !scope.looks_cancelled() &&
         (record.marks.load(std::memory_order_relaxed) & subtask_record::withdrawn) == 0 &&
         (record.ops->inputs == nullptr ||
          readiness_of(record.ops->inputs(record)) == readiness::ready);
}

}  // namespace

void own_threads::vacate_seat::operator()(seat* unused) const noexcept {
  const std::shared_ptr<seat> place = std::move(unused->ticket_hold);
  place->settled.store(true, std::memory_order_release);
  place->settled.notify_one();
}

own_threads::own_threads(thread_factory factory) : factory_(std::move(factory)) {}

own_threads::~own_threads() = default;

own_threads::ticket own_threads::start_for(scope_node& scope, const subtask_record& record) {
  if (record.ops->inputs != nullptr || scope.looks_cancelled()) return {};
  if (const thread_guard guard(*scope.thread); !can_start_at_once(scope)) return {};
  return start(scope);
}

own_threads::ticket own_threads::start(const scope_node& scope) {
  const auto place = std::make_shared<seat>();
  place->ticket_hold = place;
  ticket made(place.get());

  const std::lock_guard lock(mutex_);
  if (members_.size() == members_.capacity()) {
    join_finished();
    members_.reserve(2 * members_.size() + 1);
  }
  std::thread thread = factory_([this, place] {
    // A factory that calls this in place would wait for itself.
    if (std::this_thread::get_id() != place->creator) run(*place);
  });
  if (!thread.joinable()) {
    throw std::invalid_argument(
        describe(scope) +
        ": the thread factory returned no thread. It must return the "
        "std::thread that calls its argument, neither joined nor detached.");
  }
  members_.push_back({std::move(thread), place});
  return made;
}

void own_threads::run(seat& place) noexcept {
  place.settled.wait(false, std::memory_order_acquire);
  if (place.work) {
    scope_node& scope = *place.work.scope;
    scope.hold();  // for launch(); the subtask's own hold makes this safe
    {
      guest here = guest_for(adopt(std::move(place.state)), place.work);
      here.own_lineage.slotless = true;
      serve(here, place.work, stay::not_at_all);
    }
    launch(scope);
    scope.release();
  }
  place.finished.store(true, std::memory_order_release);
}

void own_threads::submit(scope_node& scope, subtask_record& record, ticket thread) noexcept {
  {
    const thread_guard guard(*scope.thread);
    // Taken under the same lock, or a finishing thread could start a second thread for it.
    if (thread != nullptr && can_start_at_once(scope)) {
      scope.queue.push_front(record);
      thread->work = take(scope);
      return;
    }
    scope.queue.push_back(record);
  }
  launch(scope);
}

void own_threads::launch(scope_node& scope) noexcept {
  for (;;) {
    loot work;
    {
      const thread_guard guard(*scope.thread);
      if (!can_start(scope)) return;
      work = take(scope);
    }
    std::exception_ptr error;
    if (needs_thread(scope, work.batch.front())) {
      try {
        start(scope)->work = work;
        continue;
      } catch (...) {
        error = std::current_exception();
      }
    }
    guest here = guest_for(*current_thread, work);
    here.refusal = &error;
    serve(here, work, stay::not_at_all);
  }
}

void own_threads::join_finished() noexcept {
  std::erase_if(members_, [](member& next) {
    if (!next.place->finished.load(std::memory_order_acquire)) return false;
    next.thread.join();
    return true;
  });
}

void own_threads::join_all() noexcept {
  for (member& next : members_) next.thread.join();
  members_.clear();
}

}  // namespace taskscope::detail
