#include "sched/own_threads.hpp"

#include <atomic>
#include <exception>
#include <stdexcept>
#include <utility>

#include "report/messages.hpp"
#include "sched/graph.hpp"
#include "sched/stealing.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

struct own_threads::handover {
  thread_state_lease state = lease_thread_state();
  std::thread::id creator = std::this_thread::get_id();
  stolen_batch work;  // published by `is_decided`; empty if the thread is not needed
  std::atomic<bool> is_decided{false};
  std::atomic<bool> finished{false};
  std::shared_ptr<handover> ticket_hold;  // the ticket's share in this object
};

namespace {

// The caller holds the lock of the scope's thread.
bool can_start_at_once(const scope_node& scope) noexcept {
  return scope.rules->max_concurrency == 0 ||
         (scope.own_lane.queue.empty() && scope.has_free_slot());
}

// Whether the subtask will run, as opposed to being parked or skipped, which any thread can do.
bool needs_thread(const scope_node& scope, subtask_record& record) noexcept {
  return !scope.cancellation.looks_cancelled() &&
         (record.marks.load(std::memory_order_relaxed) & subtask_record::withdrawn) == 0 &&
         (record.ops->inputs == nullptr ||
          readiness_of(record.ops->inputs(record)) == readiness::ready);
}

}  // namespace

void own_threads::end_if_unused::operator()(handover* unused) const noexcept {
  const std::shared_ptr<handover> place = std::move(unused->ticket_hold);
  place->is_decided.store(true, std::memory_order_release);
  place->is_decided.notify_one();
}

own_threads::own_threads(thread_factory factory) : factory_(std::move(factory)) {}

own_threads::~own_threads() = default;

own_threads::ticket own_threads::start_for(scope_node& scope, const subtask_record& record) {
  if (record.ops->inputs != nullptr || scope.cancellation.looks_cancelled()) return {};
  if (const thread_guard guard(*scope.thread); !can_start_at_once(scope)) return {};
  return start(scope);
}

own_threads::ticket own_threads::start(const scope_node& scope) {
  const auto place = std::make_shared<handover>();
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

void own_threads::run(handover& place) noexcept {
  place.is_decided.wait(false, std::memory_order_acquire);
  if (place.work) {
    scope_node& scope = *place.work.scope;
    scope.hold();  // for launch(); the subtask's own hold makes this safe
    thread_state& self = adopt(std::move(place.state));
    self.has_private_arena = true;
    helper here(self, scope);
    // This thread is not in the options::arena above it, which a descendant may ask for again.
    here.own_lineage.request = nullptr;  // a factory's threads are not a service's
    if (here.own_lineage.confined) here.own_lineage.domain = &here;
    help_with(here, place.work, stay::not_at_all);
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
      scope.own_lane.queue.push_front(record);
      thread->work = steal(scope.own_lane);
      return;
    }
    scope.own_lane.queue.push_back(record);
  }
  launch(scope);
}

void own_threads::launch(scope_node& scope) noexcept {
  for (;;) {
    stolen_batch work;
    {
      const thread_guard guard(*scope.thread);
      // A slow hook does not pause these: nobody would launch them afterwards.
      if (scope.own_lane.queue.empty() || !scope.has_free_slot()) return;
      work = steal(scope.own_lane);
    }
    std::exception_ptr error;
    if (needs_thread(scope, work.subtasks.front())) {
      try {
        start(scope)->work = work;
        continue;
      } catch (...) {
        error = std::current_exception();
      }
    }
    helper here(*current_thread, scope);
    here.refusal = &error;
    help_with(here, work, stay::not_at_all);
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
