#pragma once

// Calls at a set time, made by the library's one timer thread. That thread starts when an alarm is
// first set, and ends after a while without any.

#include <cstdint>

#include "os/intrusive_list.hpp"
#include "os/time.hpp"

namespace taskscope::detail {

class alarm : public list_member<alarm> {
 public:
  /// It holds up every other alarm, so it must not wait for users' code. It may set the alarm.
  using handler = void (*)(void* argument) noexcept;

  alarm() = default;
  alarm(const alarm&) = delete;
  alarm& operator=(const alarm&) = delete;

  /// Has `call(argument)` made at `time`, unless the alarm is already set for an earlier one.
  /// @throws std::system_error if the timer thread cannot be started.
  void set(instant time, handler call, void* argument);

  /// The same, but it returns whether it worked.
  bool try_set(instant time, handler call, void* argument) noexcept;

  /// Unsets it, and waits for a call that has begun. An alarm that has been set needs this before
  /// it is destroyed. The caller holds no lock that the handler takes.
  void cancel() noexcept;

 private:
  friend class timer;

  // Guarded by the timer's lock.
  instant time_ = never;
  handler call_ = nullptr;
  void* argument_ = nullptr;
  std::uint64_t listed_by_ = 0;  // the number of the timer whose list it is in, or 0
};

}  // namespace taskscope::detail
