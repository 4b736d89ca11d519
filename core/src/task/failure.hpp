#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <optional>
#include <taskscope/errors.hpp>

namespace taskscope::detail {

/// A caught exception, with what was learnt of its type while it was in flight: throwing it again
/// to ask would cost a microsecond. The pointers are into the exception, which `error` keeps alive.
struct failure {
  std::nested_exception error{};  // captures the exception being handled
  const std::exception* standard = nullptr;
  const failed_error* nested = nullptr;
  bool is_cancellation = false;
  std::optional<std::size_t> subtask{};  // empty if it came from the joiner
  // Set if it was thrown after a cancellation, to something that stands for the code that threw.
  const void* late_kind = nullptr;
};

/// Calls `fn`. If that throws, it calls `handler` with the failure, and returns false. What is no
/// C++ exception, such as the unwinding of pthread_cancel(), passes through.
template <std::invocable F, std::invocable<const failure&> Handler>
[[gnu::always_inline]] inline bool attempt(F fn, Handler handler) {
  try {
    fn();
    return true;
  } catch (const failed_error& error) {
    handler(failure{.standard = &error, .nested = &error});
  } catch (const cancelled_error& error) {
    handler(failure{.standard = &error, .is_cancellation = true});
  } catch (const std::exception& error) {
    handler(failure{.standard = &error});
  } catch (...) {
    if (!std::current_exception()) throw;
    handler(failure{});
  }
  return false;
}

}  // namespace taskscope::detail
