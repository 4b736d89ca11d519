#pragma once

// The typed half of a request. The engine's half is in src/service/request.hpp.

#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <taskscope/detail/job.hpp>
#include <taskscope/outcome.hpp>
#include <taskscope/time.hpp>
#include <type_traits>
#include <utility>

namespace taskscope::detail {

/// What a request's function returns, as a value.
template <class F>
using request_result_t = std::decay_t<decltype(call_subtask(std::declval<std::decay_t<F>&>()))>;

class request;

/// What tickets refer to.
class request_body {
 public:
  /// Reports an error that nobody has taken.
  virtual ~request_body();

  // For tickets.
  [[nodiscard]] subtask_state state() const noexcept;
  [[nodiscard]] bool wait_until(any_time_point time) const;
  void rethrow_if_failed() const;
  void cancel() const noexcept;

  // The engine makes each of these calls once at most, in this order, and the last two always.

  /// Calls the function, and keeps its result.
  virtual void call() = 0;
  /// Destroys the function, and its result too unless that is to be delivered.
  virtual void clean_up(bool keeps_value) noexcept = 0;
  /// Calls `done` and destroys it. Returns false if there is none. A null `error` is a success.
  virtual bool deliver(std::size_t index, const std::exception_ptr& error) = 0;

  std::shared_ptr<request> owner;  // set by submit()
};

template <subtask_result T>
class request_value : public request_body {
 public:
  std::optional<storable<T>> value;
};

struct no_done {};

template <class F, class Done>
class request_job final : public request_value<request_result_t<F>> {
  using result = request_result_t<F>;

 public:
  template <class Source, class DoneSource>
  request_job(Source&& fn, DoneSource&& done)
      : fn_(std::in_place, std::forward<Source>(fn)),
        done_(std::in_place, std::forward<DoneSource>(done)) {}

 private:
  // NOLINTBEGIN(bugprone-unchecked-optional-access): the order of the calls sees to that
  void call() override {
    if constexpr (std::is_void_v<result>) {
      call_subtask(*fn_);
      this->value.emplace();
    } else {
      this->value.emplace(call_subtask(*fn_));
    }
  }

  void clean_up(bool keeps_value) noexcept override {
    if (!keeps_value) this->value.reset();
    fn_.reset();
  }

  bool deliver(std::size_t index, const std::exception_ptr& error) override {
    if constexpr (!std::same_as<Done, no_done>) {
      struct destroyer {
        ~destroyer() { done.reset(); }
        std::optional<Done>& done;
      } const at_end{done_};
      std::invoke(static_cast<callee<Done, outcome<result>>>(*done_), take_outcome(index, error));
    }
    return !std::same_as<Done, no_done>;
  }

  // `done` is called even if the value cannot be moved.
  outcome<result> take_outcome(std::size_t index, const std::exception_ptr& error) {
    if (error) return outcome<result>::failure(index, error);
    struct destroyer {
      ~destroyer() { value.reset(); }
      std::optional<storable<result>>& value;
    } const at_end{this->value};
    try {
      return outcome<result>::success(index, std::move(*this->value));
    } catch (...) {
      return outcome<result>::failure(index, std::current_exception());
    }
  }
  // NOLINTEND(bugprone-unchecked-optional-access)

  std::optional<F> fn_;
  std::optional<Done> done_;
};

}  // namespace taskscope::detail
