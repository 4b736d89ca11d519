#pragma once

/// @file
/// The handle that fork() returns.

#include <atomic>
#include <exception>
#include <taskscope/detail/subtask_record.hpp>
#include <taskscope/outcome.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

namespace detail {
struct subtask_access;
}

/// A handle to one subtask. It may be ignored, and stays valid after its scope has closed.
template <subtask_result T>
class subtask {
 public:
  /// A handle to nothing, like one that was moved from. Its state is unavailable.
  subtask() noexcept = default;

  /// Takes over the subtask of `other`.
  subtask(subtask&& other) noexcept
      : link_{std::exchange(other.link_.record, nullptr), other.link_.home} {}

  /// Drops this handle's subtask, and takes over that of `other`.
  subtask& operator=(subtask&& other) noexcept {
    subtask taken(std::move(other));
    std::swap(link_.record, taken.link_.record);
    std::swap(link_.home, taken.link_.home);
    return *this;
  }

  /// Changes nothing for the subtask, with one exception: if an exception thrown since the fork is
  /// unwinding the owner of an unjoined scope, it cancels that scope and waits for it.
  ~subtask() {
    if (link_.record != nullptr) detail::drop(*link_.record, *link_.home);
  }

  /// The state so far. Any thread may ask, at any time.
  [[nodiscard]] subtask_state state() const noexcept {
    if (link_.record == nullptr) return subtask_state::unavailable;
    return detail::public_state(link_.record->state.load(std::memory_order_acquire));
  }

  /// The value. Never blocks. Rethrows the subtask's own exception if it failed.
  /// @throws state_error if there is no result, or the owner asks before join() or close().
  std::add_lvalue_reference_t<T> get() & { return value<std::add_lvalue_reference_t<T>>(); }

  /// The value, read-only. Throws as the other overloads do.
  std::add_lvalue_reference_t<const T> get() const& {
    return value<std::add_lvalue_reference_t<const T>>();
  }

  /// The value, moved out. Throws as the other overloads do.
  T get() && { return value<std::add_rvalue_reference_t<T>>(); }

  /// The subtask's own exception; null unless it failed.
  /// @throws state_error if the owner asks before join() or close().
  [[nodiscard]] std::exception_ptr error() const { return detail::error_of(link_); }

  /// Cancels this subtask alone, from any thread. If it has not started, it never runs; if it has,
  /// it sees the cancellation through this_task. It ends unavailable unless it had finished.
  void cancel() noexcept { detail::withdraw(link_); }

 private:
  friend struct detail::subtask_access;
  subtask(detail::subtask_record* record, detail::thread_state* home) noexcept
      : link_{record, home} {}

  template <class Reference>
  Reference value() const {
    detail::require_value(link_.record, link_.home);
    if constexpr (!std::is_void_v<T>) {
      return static_cast<Reference>(static_cast<detail::result_record<T>*>(link_.record)->value);
    }
  }

  detail::subtask_link link_;
};

namespace detail {

struct subtask_access {
  template <subtask_result T>
  static subtask<T> adopt(subtask_record* record, thread_state* home) noexcept {
    return subtask<T>(record, home);
  }

  template <subtask_result T>
  static subtask_record* record(const subtask<T>& handle) noexcept {
    return handle.link_.record;
  }
};

}  // namespace detail
}  // namespace taskscope
