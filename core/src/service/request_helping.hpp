#pragma once

#include "sched/request_share.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// One visit to a steal point that the request has offered, by a thread that has a core for it.
/// It returns when the work has run out, has stopped paying, or must give way.
void help_request(thread_state& self, request_share& request, const steal_request& offer) noexcept;

}  // namespace taskscope::detail
