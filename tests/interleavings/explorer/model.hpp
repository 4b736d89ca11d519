#pragma once

// What code under the explorer can ask of it.

#include <atomic>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <utility>

namespace model {

inline constexpr unsigned most_threads = 4;

/// Fails the check, and prints the schedule, unless `condition` holds.
void require(bool condition, const char* broken_promise) noexcept;

/// Whether this run of the explorer was asked to plant the bug with this name.
bool seeded(const char* bug) noexcept;

/// A thread that nobody joins may still be waiting when the program ends.
void start_thread(void* (*body)(void*), void* argument) noexcept;

unsigned thread_index() noexcept;

inline std::thread::id thread_id() noexcept { return std::thread::id(thread_index() + 1); }

/// Notes the atomics that this thread reads from now on.
void begin_watch() noexcept;

/// Blocks until one of those holds another value.
void await_change() noexcept;

void end_watch() noexcept;

/// A busy wait, which costs no steps while nothing that `done` reads has changed.
template <std::predicate Condition>
void spin_until(Condition done) noexcept {
  begin_watch();
  while (!done()) await_change();
  end_watch();
}

/// The next step, at `word`, is tried until it finds `value`, and has no effect otherwise. So a
/// reduced search lets it wait for that value, and then read the latest.
void expect(const volatile void* word, std::uint64_t value) noexcept;

/// Blocks until no other thread can go on. It orders no memory.
void await_rest() noexcept;

/// A futex wait that never times out, so that a lost wake-up is a deadlock.
void sleep_while(const std::atomic<std::uint32_t>& word, std::uint32_t expected) noexcept;
void wake(const void* word) noexcept;

/// membarrier(): a full fence in every thread, wherever each has got to.
void fence_all_threads() noexcept;

/// Memory that is never handed out again in this schedule.
void* allocate(std::size_t size, std::size_t alignment) noexcept;

/// Any access to poisoned memory fails the check.
void poison(const void* memory, std::size_t size) noexcept;
void unpoison(const void* memory, std::size_t size) noexcept;

/// Something that happens once. It orders no other memory, so it hides none of the engine's races.
class event {
 public:
  void set() noexcept { happened_.store(true, std::memory_order_relaxed); }
  void await() const noexcept {
    expect(&happened_, 1);
    spin_until([this] { return happened_.load(std::memory_order_relaxed); });
  }

 private:
  std::atomic<bool> happened_{false};
};

/// As std::jthread.
template <std::invocable F>
class thread {
 public:
  explicit thread(F body) : body_(std::move(body)) { start_thread(run, this); }
  thread(const thread&) = delete;
  ~thread() { join(); }

  void join() const noexcept {
    expect(&ended_, 1);
    spin_until([this] { return ended_.load(); });
  }

 private:
  static void* run(void* self) {
    static_cast<thread*>(self)->body_();
    static_cast<thread*>(self)->ended_.store(true);
    return nullptr;
  }

  F body_;
  std::atomic<bool> ended_{false};
};

}  // namespace model
