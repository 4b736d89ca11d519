#include "requests.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <optional>
#include <stop_token>
#include <taskscope/service.hpp>
#include <taskscope/taskscope.hpp>
#include <utility>

#include "fragile.hpp"

namespace faults {
namespace {

namespace ts = taskscope;
using namespace std::chrono_literals;

// One request's record, which takes no memory from the heap.
class request_audit {
 public:
  /// `Ending` is the error that the request is meant to end with, or void.
  template <class Ending, class F>
  void submit(ts::service& service, ts::request_options settings, F fn) {
    const auto done = [this](const ts::outcome<fragile>& ended) {
      ++answers_;
      note_faults<Ending>([&] {
        const bool has_right_value = ended.get().number() == 7;
        is_wrong_ = !has_right_value || !std::is_void_v<Ending>;
      });
    };
    note_faults<void>([&] { ticket_ = service.submit(std::move(settings), std::move(fn), done); });
  }

  void cancel() const {
    if (ticket_) ticket_->cancel();
  }

  void wait() const {
    if (ticket_) ticket_->wait();
  }

  [[nodiscard]] bool was_accepted() const { return ticket_.has_value(); }
  [[nodiscard]] bool is_right() const { return answers_ == (ticket_ ? 1 : 0) && !is_wrong_; }

  void rethrow_fault() const {
    if (fault_) std::rethrow_exception(fault_);
  }

 private:
  struct never_thrown {};

  template <class Ending, class Step>
  void note_faults(Step step) {
    try {
      step();
    } catch (const std::conditional_t<std::is_void_v<Ending>, never_thrown, Ending>&) {
      return;
    } catch (...) {
      fault_ = std::current_exception();
    }
  }

  std::optional<ts::ticket<void>> ticket_;
  std::atomic<int> answers_ = 0;
  bool is_wrong_ = false;
  std::exception_ptr fault_;
};

fragile fan_out() {
  const auto nap = [] {
    ts::this_task::sleep_for(100us);
    return fragile(3);
  };
  const auto [left, right] = ts::all(nap, fragile(4));
  return fragile(left.number() + right.number());
}

fragile sleep_for_good() {
  ts::this_task::sleep_for(24h);
  return fragile(0);
}

}  // namespace

bool serve_requests() {
  std::array<request_audit, 7> requests;
  auto& [plain, forking, running, expiring, late, cancelled, stopped] = requests;
  std::stop_source source;
  ts::service service({.max_running = 1});
  plain.submit<void>(service, {.name = "a name that is too long for a short string"}, fragile(7));
  forking.submit<void>(service, {.timeout = 24h}, fan_out);
  running.submit<ts::cancelled_error>(service, {}, sleep_for_good);
  expiring.submit<ts::timeout_error>(service, {.timeout = 200us}, sleep_for_good);
  late.submit<ts::timeout_error>(service, {.timeout = 0s}, sleep_for_good);
  cancelled.submit<ts::cancelled_error>(service, {}, sleep_for_good);
  stopped.submit<ts::cancelled_error>(service, {.stop = source.get_token()}, sleep_for_good);
  cancelled.cancel();
  source.request_stop();
  forking.wait();
  running.cancel();
  service.drain();

  const ts::service_stats stats = service.stats();
  const auto ended = stats.succeeded + stats.failed + stats.timed_out + stats.cancelled;
  if (!std::ranges::all_of(requests, &request_audit::is_right) ||
      std::cmp_not_equal(ended, std::ranges::count_if(requests, &request_audit::was_accepted)) ||
      stats.queued + stats.running != 0) {
    return false;
  }
  for (const request_audit& next : requests) next.rethrow_fault();
  return true;
}

}  // namespace faults
