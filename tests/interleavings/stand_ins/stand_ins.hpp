#pragma once

// What a check can ask of the stand-ins for Linux and oneTBB.

#include <chrono>

namespace stand_in {

/// How far a thread's clock moves on each time it is read. This is so long that a spin with a time
/// limit goes round once, and that a thief leaves after its first subtask.
inline constexpr std::chrono::nanoseconds usual_tick = std::chrono::milliseconds(1);

/// These two are for the calling thread's clock.
void set_tick(std::chrono::nanoseconds tick) noexcept;
void pass_time(std::chrono::nanoseconds time) noexcept;

/// Lets locks become biased. Without it they are plain, and the check spends its steps elsewhere.
void offer_membarrier() noexcept;

/// Starts a thread that takes any of oneTBB's tasks, as a worker does.
void start_worker();

/// Starts a worker that ends after one task. With the usual `tick` it steals one subtask.
void start_thief(std::chrono::nanoseconds tick = usual_tick);

}  // namespace stand_in
