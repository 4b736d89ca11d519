#include "service/request.hpp"

#include <algorithm>
#include <cstdio>
#include <mutex>
#include <taskscope/call_as_task.hpp>
#include <taskscope/text.hpp>
#include <utility>

#include "cancel/cancellation.hpp"
#include "os/finally.hpp"
#include "report/failures.hpp"
#include "report/messages.hpp"
#include "report/observers.hpp"
#include "sched/declared_wait.hpp"
#include "sched/frames.hpp"
#include "sched/turn_holder.hpp"
#include "tree/current_place.hpp"

namespace taskscope::detail {
namespace {

constexpr const char* request_form = "ts::service";

// The request that this thread is running or ending.
[[gnu::tls_model("initial-exec")]] thread_local constinit const request* own_request = nullptr;

instant deadline_from(const request_options& settings) noexcept {
  if (settings.timeout.value() == nanoseconds::max()) return settings.deadline.value();
  return std::min(settings.deadline.value(), saturating_add(now(), settings.timeout.value()));
}

}  // namespace

request::request(std::shared_ptr<request_owner> owner, core_turns& cores, request_options& settings,
                 std::source_location where)
    : request_share(cores, settings.priority),
      owner_(std::move(owner)),
      name_(std::move(settings.name)),
      location_(where),
      deadline_(deadline_from(settings)),
      submitted_(os::coarse_now()) {
  start.of = this;
  start.kind = claim_kind::start;
  start.level = rank_of(settings.priority, false);
}

void request::follow(std::stop_token stop) noexcept {
  if (stop.stop_possible()) stop_link_.emplace(std::move(stop), stopper{this});
}

bool request::mark_cancelled(cancel_reason reason) noexcept {
  const bool is_late = deadline_ != never && now() >= deadline_;
  cause none = cause::none;
  return cancelled_.compare_exchange_strong(none, own(is_late ? cancel_reason::deadline : reason));
}

void request::cancel(cancel_reason reason) noexcept {
  if (state() != subtask_state::unavailable || !mark_cancelled(reason)) return;
  owner_->withdraw(*this);
  stop_batch stops;
  {
    const std::lock_guard guard(lock_);
    if (region_ != nullptr) cancel_from_outside(*region_, reason, stops);
  }
  stops.stop_here();
}

void request::run(thread_state& self, floating_point_mode mode) noexcept {
  const context_pool::lease group(self.contexts, context_use::uncancelled, mode);
  const lineage line{.request = this};
  const frame base{
      .group = &group.get(), .inherited = &line, .uncancelled = true, .in_domain = true};
  // Under a tag of its own, its TBB waits take no other request's tasks.
  const bridge::tag isolation = make_tag(bridge::tag_kind::subtasks, self.reserve_id());
  bridge::run_as_isolated_task(group.get(), isolation, [&] {
    const frame_guard running(self, base);
    own_request = this;
    const request_end how = call_function();
    if (group.get().is_group_execution_cancelled()) group.get().reset();  // by hand
    end(how, true);
  });
}

request_end request::call_function() noexcept {
  try {
    offers.reserve(
        4);  // so that a shortage of memory is an error here, rather than lost help later
    options settings{.name = name_, .deadline = deadline_};
    run_in_region(settings, {location_, request_form},
                  [this] { call_in_region(*current_thread->running->enclosing); });
    return request_end::succeeded;
  } catch (const timeout_error&) {
    error_ = std::current_exception();
    return now() >= deadline_ ? request_end::timed_out : request_end::failed;
  } catch (const cancelled_error&) {
    error_ = std::current_exception();
    return is_cancelled() ? request_end::cancelled : request_end::failed;
  } catch (...) {
    error_ = std::current_exception();
    return request_end::failed;
  }
}

void request::call_in_region(cancel_scope& region) {
  const auto publish = [this](cancel_scope* running) {
    const std::lock_guard guard(lock_);
    region_ = running;
  };
  publish(&region);
  const finally withdraw([&] { publish(nullptr); });
  if (is_cancelled()) return detail::cancel(region, reason_of(cancelled_.load()));
  body_->call();
}

void request::end_unrun() noexcept {
  own_request = this;
  mark_cancelled(cancel_reason::deadline);
  const cancel_reason reason = reason_of(cancelled_.load());
  try {
    error_ = reason == cancel_reason::deadline
                 ? std::make_exception_ptr(timeout_error(describe() + " timed out in the queue"))
                 : std::make_exception_ptr(cancelled_error(reason, describe()));
  } catch (const std::bad_alloc&) {
    error_ = std::current_exception();
  }
  end(reason == cancel_reason::deadline ? request_end::timed_out : request_end::cancelled, false);
}

void request::end(request_end how, bool has_run) noexcept {
  stop_link_.reset();
  body_->clean_up(how == request_end::succeeded);
  bool is_taken = true;
  try {
    const auto deliver = [&] { is_taken = body_->deliver(order / 2 - 1, error_); };
    thread_state* const self = try_this_thread();
    self != nullptr ? call_in(*self, surroundings(current_place()), "a request's done", deliver)
                    : deliver();
  } catch (...) {
    report(std::current_exception(), "its done threw");
  }
  // Whoever cancels a request knows of that.
  is_error_taken_.store(is_taken || how == request_end::cancelled, std::memory_order_relaxed);
  owner_->count(how, has_run);

  std::unique_lock guard(lock_);
  state_.store(error_ ? subtask_state::failed : subtask_state::success, std::memory_order_release);
  while (waiter* const next = waiters_.pop_front()) {
    next->is_listed = false;
    const wake_signal::delivery wake = next->signal.begin_raise();
    guard.unlock();
    wake.deliver();
    guard.lock();
  }
  guard.unlock();
  body_.reset();
  own_request = nullptr;
}

bool request::wait_until(instant limit) {
  const auto is_over = [this] { return state() != subtask_state::unavailable; };
  if (is_over()) return true;
  if (limit == never && around_caller() == this) {
    throw state_error(describe() +
                      ": it waits for its own ticket, and so would never end. Use the outcome that "
                      "is given to done, or wait somewhere else.");
  }
  waiter self;
  const finally leave([&] {
    const std::lock_guard guard(lock_);
    if (self.is_listed) waiters_.erase(self);
  });
  {
    const std::lock_guard guard(lock_);
    waiters_.push_back(self);
  }
  const frame task = surroundings(current_place());
  wait_declared(task, self.signal, limit, is_over);
  if (is_over()) return true;
  if (looks_cancelled(task)) throw_cancelled(task);
  return false;
}

void request::rethrow_if_failed() {
  if (!error_) return;
  is_error_taken_.store(true, std::memory_order_relaxed);
  std::rethrow_exception(error_);
}

void request::report_untaken_error() noexcept {
  const std::exception_ptr error = std::exchange(error_, nullptr);
  if (error && !is_error_taken_.load()) report(error, "it failed, and nobody took the error");
}

void request::report(const std::exception_ptr& error, const char* why) noexcept try {
  if (any_observer()) {
    // An observer's events are about a scope, and the request's own is over.
    options settings{.name = name_};
    run_shielded([&] {
      run_in_region(settings, {location_, request_form}, [&] {
        notify(*current_thread->running->enclosing, &observer::on_unreported_error, error);
      });
    });
  } else if (is_first_error_at(location_, why)) {
    std::fprintf(stderr,
                 "taskscope: %s: %s: %s. Install an observer to hear of every such error.\n",
                 describe().c_str(), why, printable(message_of(error)).c_str());
  }
} catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): memory or stack has run out
}

std::string request::describe() const {
  return "request \"" + (name_.empty() ? request_form : printable(name_)) + "\" (" +
         file_and_line(location_) + ')';
}

scope_info request::describe_for_snapshot(instant time) const {
  scope_info info;
  info.name = name_.empty() ? request_form : name_;
  info.location = location_;
  info.age = std::max(time - submitted_, nanoseconds::zero());
  if (deadline_ != never) info.time_left = deadline_ - time;
  info.queued = true;
  return info;
}

const request* request::around_caller() noexcept {
  if (own_request != nullptr) return own_request;
  const cancel_scope* outermost = surroundings(current_place()).enclosing;
  if (outermost == nullptr) return nullptr;
  while (outermost->parent != nullptr) outermost = outermost->parent;
  return static_cast<const request*>(outermost->opened_at.top->inherited->request);
}

}  // namespace taskscope::detail
