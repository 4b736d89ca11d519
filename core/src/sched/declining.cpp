#include "sched/declining.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include "sched/algorithm_help.hpp"
#include "tree/guest.hpp"

namespace taskscope::detail {

bool must_decline(const thread_state& self, const steal_point& point) noexcept {
  if (self.holder != nullptr) return true;
  if (self.top == &self.bottom) return self.running->hook;
  for (const steal_point* next = &point; next != nullptr; next = next->upstream()) {
    if (&next->base().thread() == &self) return true;
  }
  return is_in_subtask(self);
}

void stand_back() noexcept {
  using namespace std::chrono_literals;
  constexpr nanoseconds shortest_pause = 50us;
  constexpr nanoseconds longest_pause = 4ms;
  [[gnu::tls_model("initial-exec")]] thread_local constinit instant idle_since{};
  [[gnu::tls_model("initial-exec")]] thread_local constinit instant last_pause_end{};

  // The pauses delay the end of the wait, so they grow only with the time that it has been idle.
  const instant start = now();
  const bool was_idle = start - last_pause_end < 10 * shortest_pause;
  if (!was_idle) idle_since = start;
  std::this_thread::sleep_for(std::clamp((start - idle_since) / 8, shortest_pause, longest_pause));
  last_pause_end = now();
  if (was_idle) {
    wake_signal unused;
    wait_in_tbb(unused, bridge::no_isolation, shortest_pause / 2);  // nested, so it only steals
  }
}

}  // namespace taskscope::detail
