// Tasks that wait for each other. A fault shows as a tree that never ends.

#include <condition_variable>
#include <mutex>
#include <ranges>
#include <stop_token>
#include <taskscope/taskscope.hpp>

#include "trial.hpp"

namespace property {

void try_meeting(dice& random) {
  const std::size_t guests = 9 + random.below(8);
  std::mutex mutex;
  std::condition_variable_any all_here;
  std::size_t arrived = 0;
  ts::for_each(std::views::iota(std::size_t{0}, guests), [&](std::size_t /*guest*/) {
    const std::stop_token token = ts::this_task::stop_token();
    ts::blocking([&] {
      std::unique_lock lock(mutex);
      if (++arrived == guests) all_here.notify_all();
      all_here.wait(lock, token, [&] { return arrived == guests; });
    });
  });
  require(arrived == guests, "for_each() returns only if every call was made");
  seen.meetings.add();
}

bool try_with_lock(const surroundings& around, dice& random) {
  std::mutex& mutex = *around.siblings_lock;
  surroundings inner = around;
  inner.siblings_lock = nullptr;
  if (random.one_in(2)) {
    const std::stop_callback on_stop(ts::this_task::stop_token(), [&] {
      const std::lock_guard lock(mutex);
      seen.locking_callbacks.add();
    });
    return try_task(inner, random);
  }
  // Whoever cancels runs the callbacks, and so waits for the lock. Its holder must do neither that,
  // nor count on anyone who might. That leaves deadlines, which may come at any time.
  inner.in_reach = nullptr;
  inner.doomed = inner.deadline != clock::time_point::max();
  inner.under_lock = true;
  const auto lock = ts::blocking([&] { return std::unique_lock(mutex); });
  seen.locked_tasks.add();
  return try_task(inner, random);
}

}  // namespace property
