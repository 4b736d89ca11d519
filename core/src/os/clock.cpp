#include "os/clock.hpp"

#include <taskscope/time.hpp>

#include "os/system.hpp"

namespace taskscope {

any_time_point any_time_point::from_now(any_duration delay) noexcept {
  return detail::saturating_add(detail::now(), delay.value());
}

bool detail::has_passed(instant time) noexcept {
  return time <= os::coarse_now() + os::coarse_lag() && time <= now();
}

}  // namespace taskscope
