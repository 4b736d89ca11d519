#pragma once

// What a check can ask of the stand-ins for Linux and oneTBB.

namespace stand_in {

/// Lets locks become biased. Without it they are plain, and the check spends its steps elsewhere.
void offer_membarrier() noexcept;

/// Starts a thread that takes any of oneTBB's tasks, as a worker does.
void start_worker();

}  // namespace stand_in
