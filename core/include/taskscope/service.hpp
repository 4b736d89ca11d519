#pragma once

/// @file
/// The long-lived way in: requests from any thread, with the small ones ahead of the large.

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <taskscope/callable.hpp>
#include <taskscope/detail/request_body.hpp>
#include <taskscope/priority.hpp>
#include <taskscope/scope.hpp>
#include <taskscope/ticket.hpp>
#include <taskscope/time.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

// The braces keep -Wmissing-field-initializers quiet for the members that a user leaves out.
// NOLINTBEGIN(readability-redundant-member-init)

/// A service's settings, for designated initialisers.
struct service_options {
  /// Shown in messages, and for those of its requests that have no name.
  std::string name{};
  /// The cores that it uses. 0: as many as TBB would, at the time when it is made.
  std::size_t concurrency = 0;
  /// The most requests begun and unfinished, each of which has a thread. 0: no limit.
  std::size_t max_running = 1024;
  /// The most requests accepted and not begun; there submit() refuses. 0: no limit.
  std::size_t max_queued = 65'536;
};

/// A request's settings, for designated initialisers.
struct request_options {
  /// Shown in messages, snapshots and logs.
  std::string name{};
  /// Cancels the request this long after submit(), whether or not it has begun.
  any_duration timeout = std::chrono::nanoseconds::max();
  /// Cancels the request at this time. The earlier of timeout and deadline holds.
  any_time_point deadline = std::chrono::steady_clock::time_point::max();
  /// Cancels the request when stopped.
  std::stop_token stop{};
  /// Cores go to the higher priority first.
  taskscope::priority priority = taskscope::priority::normal;
};

// NOLINTEND(readability-redundant-member-init)

/// What a service has now, and what has become of its requests. Each is counted in one member,
/// except for a moment as it passes from one to the next.
struct service_stats {
  std::size_t queued = 0;       ///< Accepted and not begun.
  std::size_t running = 0;      ///< Begun and unfinished, whether or not they have a core now.
  std::uint64_t succeeded = 0;  ///< Returned in time.
  std::uint64_t failed = 0;     ///< Threw an exception of their own.
  std::uint64_t timed_out = 0;  ///< Passed their deadline, queued or running.
  std::uint64_t cancelled = 0;  ///< By their ticket, their stop token or the service.
  std::uint64_t rejected = 0;   ///< Refused by submit().
};

/// Thrown by submit() when the queue is full, or drain() has been called.
class rejected_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What a service can run: a callable that takes nothing, or a std::stop_token.
template <class F>
concept request_function = storable_callable<F> && detail::forkable_with<std::decay_t<F>>;

/// What can take the outcome of such an F.
template <class Done, class F>
concept completion_for = storable_callable<Done> &&
                         detail::takes<std::decay_t<Done>, outcome<detail::request_result_t<F>>>;

namespace detail {
class scheduler;
}

/// Runs requests on TBB's threads, and decides which of them get the cores. Requests that have
/// proved large give way to the others. Any thread may make any call.
class service {
 public:
  /// Starts one thread of its own, since TBB has one worker fewer than cores.
  /// @throws std::system_error if that thread, or the timer's, cannot be started.
  explicit service(service_options settings = {});
  service(const service&) = delete;
  service& operator=(const service&) = delete;

  /// Cancels and drains. In one of its own requests it ends the program, with a message.
  ~service();

  /// Queues `fn()` or `fn(std::stop_token)`, to run as within() would run it. It inherits nothing
  /// from the caller. The call never blocks, and never runs `fn` on the caller's thread.
  /// @throws rejected_error at service_options::max_queued, or after drain().
  /// @throws std::invalid_argument for a null function pointer, or a priority that has no name.
  template <request_function F>
  ticket<detail::request_result_t<F>> submit(
      request_options settings, F&& fn,
      std::source_location where = std::source_location::current()) {
    return accept<detail::request_result_t<F>>(settings, std::forward<F>(fn), detail::no_done{},
                                               where);
  }

  /// The same, and gives the outcome to `done`: exactly once unless this throws, on one of the
  /// service's threads, after `fn` has been destroyed and before the ticket is ready.
  template <request_function F, completion_for<F> Done>
  ticket<void> submit(request_options settings, F&& fn, Done&& done,
                      std::source_location where = std::source_location::current()) {
    return accept<void>(settings, std::forward<F>(fn), std::forward<Done>(done), where);
  }

  /// With the default options.
  template <request_function F>
  ticket<detail::request_result_t<F>> submit(
      F&& fn, std::source_location where = std::source_location::current()) {
    return submit(request_options{}, std::forward<F>(fn), where);
  }

  /// With the default options, and a `done`.
  template <request_function F, completion_for<F> Done>
  ticket<void> submit(F&& fn, Done&& done,
                      std::source_location where = std::source_location::current()) {
    return submit(request_options{}, std::forward<F>(fn), std::forward<Done>(done), where);
  }

  /// Cancels every request that has been accepted so far. It does not wait for them.
  void cancel() noexcept;

  /// Accepts no more requests, and waits for those that it has, as if in blocking().
  /// @throws state_error in one of its own requests, or in the `done` of one.
  void drain();

  /// The counts as of now.
  [[nodiscard]] service_stats stats() const noexcept;

 private:
  template <subtask_result T, class F, class Done>
  ticket<T> accept(request_options& settings, F&& fn, Done&& done, std::source_location where) {
    reject_null(fn, "submit()");
    reject_null(done, "submit()");
    using job = detail::request_job<std::decay_t<F>, std::decay_t<Done>>;
    std::shared_ptr<detail::request_body> body =
        std::make_shared<job>(std::forward<F>(fn), std::forward<Done>(done));
    enqueue(settings, body, where);
    return ticket<T>(std::move(body));
  }

  void enqueue(request_options& settings, const std::shared_ptr<detail::request_body>& body,
               std::source_location where);

  std::shared_ptr<detail::scheduler> scheduler_;
};

}  // namespace taskscope
