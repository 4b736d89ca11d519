#pragma once

// Hearing of the cancellation of a plain TBB group.
//
// TBB has no callback for it. Running code finds out by asking, but a sleeper or a stop token must
// be told. So while there is one, the timer asks each such group every 1.5 ms.

#include <cstdint>

#include "tree/cancel_state.hpp"

namespace taskscope::detail {

/// Has the timer poll `hosts`, which may be null, and those outside it. The caller holds no lock.
/// @throws std::system_error if the timer cannot be started.
void watch_hosts(host_group* hosts);

void unwatch_hosts(host_group* hosts) noexcept;

/// How often the timer has asked a group. For tests.
[[nodiscard]] std::uint64_t host_poll_count() noexcept;

}  // namespace taskscope::detail
