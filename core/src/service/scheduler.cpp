#include "service/scheduler.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>

#include <algorithm>
#include <chrono>
#include <taskscope/text.hpp>

#include "sched/blocking_guard.hpp"
#include "service/request_helping.hpp"
#include "tree/scope_node.hpp"

namespace taskscope::detail {
namespace {

// The patience of its core_turns.
constexpr std::chrono::milliseconds longest_park{100};

std::size_t allowed_by_tbb() noexcept {
  return tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
}

service_options without_zeros(service_options settings) noexcept {
  if (settings.concurrency == 0) {
    const auto cores = static_cast<std::size_t>(tbb::info::default_concurrency());
    settings.concurrency = std::min(cores, allowed_by_tbb());
  }
  if (settings.max_running == 0) settings.max_running = unlimited;
  if (settings.max_queued == 0) settings.max_queued = unlimited;
  return settings;
}

}  // namespace

scheduler::scheduler(service_options settings)
    : settings_(without_zeros(std::move(settings))),
      turns_(settings_.concurrency, longest_park, &threads_),
      threads_(*this, turns_, static_cast<int>(std::min(settings_.concurrency, allowed_by_tbb()))) {
  turns_.size_bound.store(sizes_.bound());
  timer_keeper_.set(
      now() + std::chrono::years(100), [](void* /*unused*/) noexcept {}, nullptr);
  try {
    threads_.start();
  } catch (...) {
    timer_keeper_.cancel();
    throw;
  }
  begin_listing();
}

void scheduler::stop() noexcept {
  end_listing();
  expiry_.cancel();
  reaper_.stop();
  {
    const core_turns::guard lock(turns_);
    turns_.forget(reaping_);
  }
  threads_.stop();
  turns_.stop();
  timer_keeper_.cancel();
}

std::string scheduler::describe() const {
  return settings_.name.empty() ? "the service" : "service \"" + printable(settings_.name) + '"';
}

void scheduler::submit(request_options& settings, const std::shared_ptr<request_body>& body,
                       std::source_location where) {
  if (settings.name.empty()) settings.name = settings_.name;
  body->owner = std::make_shared<request>(shared_from_this(), turns_, settings, where);
  request& asked = *body->owner;
  asked.follow(std::move(settings.stop));
  const bool is_late = asked.deadline() != never && now() >= asked.deadline();

  intrusive_list<request> doomed;
  bool is_closed = false;
  {
    const core_turns::guard lock(turns_);
    is_closed = is_closed_;
    if (!is_closed && queued_.load(std::memory_order_relaxed) < settings_.max_queued) {
      // A canceller marks it first, and then looks for it in the queue under this lock.
      const bool can_run = !is_late && !asked.is_cancelled();
      if (can_run && asked.deadline() != never) {
        expire_by(asked.deadline());
        deadlines_.emplace(asked.deadline(), &asked);
      }
      asked.is_in_queue = can_run;
      asked.keep(body);
      asked.order = asked.start.order = last_order_ += 2;
      ++unfinished_;
      queued_.fetch_add(1, std::memory_order_relaxed);
      if (can_run) return turns_.claims().push(asked.start);
      doomed.push_back(asked);
    }
  }
  doomed.empty() ? reject(is_closed) : reaper_.add(doomed);
}

void scheduler::reject(bool is_closed) {
  rejected_.fetch_add(1, std::memory_order_relaxed);
  if (is_closed)
    throw rejected_error(describe() + " has been drained, and accepts no more requests.");
  throw rejected_error(describe() + " has " + std::to_string(settings_.max_queued) +
                       " requests queued, which is its max_queued. Try again later.");
}

void scheduler::expire_by(instant time) {
  if (time >= next_expiry_) return;
  expiry_.set(
      time, [](void* self) noexcept { static_cast<scheduler*>(self)->expire(); }, this);
  next_expiry_ = time;
}

void scheduler::expire() noexcept {
  // Under overload this takes many at a time, rather than wake two threads for each.
  constexpr std::chrono::microseconds shortest_gap{500};
  intrusive_list<request> doomed;
  {
    const core_turns::guard lock(turns_, dispatcher::timer);
    const instant time = now();
    while (!deadlines_.empty() && deadlines_.begin()->first <= time) {
      request& late = *deadlines_.begin()->second;
      turns_.claims().erase(late.start);
      leave_queue(late);
      doomed.push_back(late);
    }
    next_expiry_ = never;
    if (!deadlines_.empty()) {
      expire_by(std::max(deadlines_.begin()->first, doomed.empty() ? time : time + shortest_gap));
    }
  }
  reaper_.add(doomed);
}

void scheduler::leave_queue(request& asked) noexcept {
  asked.is_in_queue = false;
  if (asked.deadline() != never) deadlines_.erase({asked.deadline(), &asked});
}

void scheduler::withdraw(request& asked) noexcept {
  intrusive_list<request> doomed;
  {
    const core_turns::guard lock(turns_);
    if (!asked.is_in_queue) return;
    turns_.claims().erase(asked.start);
    leave_queue(asked);
    doomed.push_back(asked);
  }
  reaper_.add(doomed);
}

void scheduler::cancel_all() noexcept {
  intrusive_list<request> doomed;
  std::size_t to_visit = 0;
  {
    const core_turns::guard lock(turns_);
    while (core_claim* const first = turns_.claims().best(claim_kind::start)) {
      request& next = *static_cast<start_claim*>(first)->of;
      next.mark_cancelled(cancel_reason::requested);
      turns_.claims().erase(*first);
      leave_queue(next);
      doomed.push_back(next);
    }
    cancelled_up_to_ = last_order_;
    to_visit = begun_;
  }
  reaper_.add(doomed);
  // Stop callbacks may not run under the lock. So the list is turned round, one request at a time.
  for (; to_visit != 0; --to_visit) {
    std::shared_ptr<request> next;
    {
      const core_turns::guard lock(turns_);
      request* const first = running_.pop_front();
      if (first == nullptr) return;
      running_.push_back(*first);
      if (first->order <= cancelled_up_to_) next = first->shared_from_this();
    }
    if (next) next->cancel(cancel_reason::requested);
  }
}

void scheduler::serve(thread_state& self, service_threads::member& as) noexcept {
  turn_holder holder(self, turns_);
  for (std::optional<assignment> work;;) {
    const std::optional<assignment> last = std::exchange(work, std::nullopt);
    {
      const core_turns::guard lock(turns_);
      if (!last) turns_.note_arrival();
      holder.give_up_core();
      if (last && last->asked && !last->offer) finish(*last->asked);
      work = take_work(holder);
      if (!work) return threads_.dismiss(as);
    }
    holder.start_charging();
    if (work->offer) {
      help_request(self, *work->asked, *work->offer);
    } else if (work->asked) {
      work->asked->run(self, mode_);
    } else {
      reaper_.reap();
    }
    holder.charge();
  }
}

std::optional<scheduler::assignment> scheduler::take_work(turn_holder& holder) noexcept {
  core_claim* const best = turns_.next_claim();
  if (best == nullptr) return std::nullopt;
  if (best == &reaping_) {
    turns_.update_help_claim(reaping_, false);
    holder.take_core(reaping_, false);
    return assignment{};
  }
  if (best->kind != claim_kind::start) {
    auto& helped = static_cast<request&>(*best);
    holder.take_core(helped, true);
    return assignment{helped.shared_from_this(), turns_.take_offer(helped)};
  }
  request& asked = *static_cast<start_claim*>(best)->of;
  turns_.claims().grant(*best);
  leave_queue(asked);
  running_.push_back(asked);
  turns_.claims().allow(claim_kind::start, ++begun_ < settings_.max_running);
  // At max_running no claim is allowed, but a rank may still be starving.
  if (turns_.claims().size(claim_kind::start) != 0) turns_.keep_watch();
  queued_.fetch_sub(1, std::memory_order_relaxed);
  count_up(begun_in_all_);
  holder.take_core(asked, false);
  return assignment{asked.shared_from_this(), std::nullopt};
}

void scheduler::finish(request& asked) noexcept {
  turns_.forget(asked);
  running_.erase(asked);
  --begun_;
  turns_.claims().allow(claim_kind::start, true);
  // One that was cut short would have been larger, so it says something only if it was large.
  const nanoseconds used(asked.used.load(std::memory_order_relaxed));
  if (asked.state() == subtask_state::success || used > turns_.size_bound.load()) {
    sizes_.add(used);
    if (const nanoseconds bound = sizes_.bound(); bound != turns_.size_bound.load()) {
      turns_.size_bound.store(bound, std::memory_order_relaxed);
    }
  }
  count_out();
}

void scheduler::count(request_end how, bool has_run) noexcept {
  has_run ? ended_running_.fetch_add(1) : queued_.fetch_sub(1);
  endings_[static_cast<std::size_t>(how)].fetch_add(1);
}

void scheduler::count_out() noexcept {
  if (--unfinished_ != 0) return;
  while (drainer* const next = drainers_.pop_front()) next->signal.raise();
}

void scheduler::note_reaped() noexcept {
  const core_turns::guard lock(turns_);
  count_out();
}

void scheduler::ask_for_reaping() noexcept {
  const tbb_visit visit;  // the caller may be the timer
  const core_turns::guard lock(turns_);
  turns_.update_help_claim(reaping_, true);
}

void scheduler::refuse_more() noexcept {
  const core_turns::guard lock(turns_);
  is_closed_ = true;
}

void scheduler::wait_until_drained() noexcept {
  drainer self;
  {
    const core_turns::guard lock(turns_);
    if (unfinished_ == 0) return;
    drainers_.push_back(self);
  }
  // A thread without a state is in no scope, and so has nobody to tell that it waits.
  std::optional<blocking_guard> blocked;
  if (current_thread != nullptr) blocked.emplace(*current_thread, wait_kind::declared);
  self.signal.await();
}

service_stats scheduler::stats() const noexcept {
  const auto ended = [this](request_end how) {
    return endings_[static_cast<std::size_t>(how)].load();
  };
  // In this order, `running` may be too low but never too high.
  const std::uint64_t begun = begun_in_all_.load();
  return {.queued = queued_.load(),
          .running = begun - std::min(begun, ended_running_.load()),
          .succeeded = ended(request_end::succeeded),
          .failed = ended(request_end::failed),
          .timed_out = ended(request_end::timed_out),
          .cancelled = ended(request_end::cancelled),
          .rejected = rejected_.load()};
}

void scheduler::add_to(std::vector<scope_info>& roots) {
  std::vector<std::shared_ptr<request>> queued;
  queued.reserve(queued_.load());
  {
    const core_turns::guard lock(turns_);
    for (rank level = 0; level != rank_count; ++level) {
      const intrusive_list<core_claim>& line = turns_.claims().queue(level, claim_kind::start);
      for (core_claim* next = line.front(); next != nullptr; next = line.next(*next)) {
        queued.push_back(static_cast<start_claim*>(next)->of->shared_from_this());
      }
    }
  }
  const instant time = now();
  for (const auto& next : queued) roots.push_back(next->describe_for_snapshot(time));
}

}  // namespace taskscope::detail
