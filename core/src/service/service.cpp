// The public calls of a service and its tickets.

#include <cstdio>
#include <exception>
#include <taskscope/service.hpp>
#include <utility>

#include "service/request.hpp"
#include "service/scheduler.hpp"

namespace taskscope {

using namespace detail;

namespace {

bool is_called_from(const scheduler& service) noexcept {
  const request* const around = request::around_caller();
  return around != nullptr && around->owner() == &service;
}

}  // namespace

service::service(service_options settings)
    : scheduler_(std::make_shared<scheduler>(std::move(settings))) {}

service::~service() {
  if (is_called_from(*scheduler_)) {
    std::fprintf(stderr,
                 "taskscope: %s is being destroyed by one of its own requests, which it would have "
                 "to wait for. Let it be owned by something that outlives them.\n",
                 scheduler_->describe().c_str());
    std::terminate();
  }
  scheduler_->refuse_more();
  scheduler_->cancel_all();
  scheduler_->wait_until_drained();
  scheduler_->stop();
}

void service::enqueue(request_options& settings, const std::shared_ptr<request_body>& body,
                      std::source_location where) {
  if (settings.priority > priority::high) {
    throw std::invalid_argument(scheduler_->describe() +
                                ": submit() was given a priority that is not low, normal or high.");
  }
  scheduler_->submit(settings, body, where);
}

void service::cancel() noexcept { scheduler_->cancel_all(); }

void service::drain() {
  if (is_called_from(*scheduler_)) {
    throw state_error(scheduler_->describe() +
                      ": drain() was called from one of its own requests, which it would have to "
                      "wait for. Call it from outside, or call cancel().");
  }
  scheduler_->refuse_more();
  scheduler_->wait_until_drained();
}

service_stats service::stats() const noexcept { return scheduler_->stats(); }

request_body::~request_body() {
  if (owner != nullptr) owner->report_untaken_error();
}

subtask_state request_body::state() const noexcept { return owner->state(); }

bool request_body::wait_until(any_time_point time) const { return owner->wait_until(time.value()); }

void request_body::rethrow_if_failed() const { owner->rethrow_if_failed(); }

void request_body::cancel() const noexcept { owner->cancel(cancel_reason::requested); }

}  // namespace taskscope
