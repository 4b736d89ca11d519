#pragma once

// Who frees a subtask's record.
//
// The engine, the handle and each edge hold one reference, and the last to let go frees it. The
// count, the `finished` bit and the list of dependents change only under a guard. While a
// record stays on its scope's thread, the guard is that thread's biased lock, so nothing atomic
// happens. A thief marks what it takes `shared`, under that lock, and from then on the guard is a
// bit in the record itself. A holder that sees a count of one is alone for good, and needs no
// guard.
//
// Below, `home` is the state of the scope's thread and `self` that of the caller, if it has one.

#include <atomic>
#include <cstdint>
#include <memory>
#include <taskscope/detail/subtask_record.hpp>

#include "os/hints.hpp"
#include "tree/thread_state.hpp"

namespace taskscope::detail {

/// Takes the guard of a shared record, and returns its word without the lock bit.
[[gnu::noinline]] inline std::uint32_t lock_shared(subtask_record& record) noexcept {
  std::uint32_t life = 0;
  spin_until([&] {
    life = record.life.load(std::memory_order_relaxed) & ~subtask_record::locked;
    return record.life.compare_exchange_strong(life, life | subtask_record::locked,
                                               std::memory_order_acquire);
  });
  return life;
}

inline bool is_shared(std::uint32_t life) noexcept { return (life & subtask_record::shared) != 0; }

/// Ends a change of the word, which was `before`, and returns the new one.
template <std::invocable<std::uint32_t> Change>
[[gnu::always_inline]] inline std::uint32_t apply(subtask_record& record, std::uint32_t before,
                                                  Change change) noexcept {
  const std::uint32_t after = change(before);
  // Release: the one who then finds itself alone (acquire) sees all earlier use.
  record.life.store(after, std::memory_order_release);
  return after;
}

/// Replaces the record's word with `change(word)`, under its guard, and returns the new one.
template <std::invocable<std::uint32_t> Change>
[[gnu::always_inline]] inline std::uint32_t guarded(subtask_record& record, thread_state& home,
                                                    const thread_state* self,
                                                    Change change) noexcept {
  if (&home == self || !is_shared(record.life.load(std::memory_order_relaxed))) {
    const thread_guard guard(home, self);
    const std::uint32_t life = record.life.load(std::memory_order_relaxed);
    if (usually(!is_shared(life))) return apply(record, life, change);
  }
  return apply(record, lock_shared(record), change);
}

/// The caller holds the lock of the record's thread, or the record is not published yet.
inline void mark_shared(subtask_record& record) noexcept {
  const std::uint32_t life = record.life.load(std::memory_order_relaxed);
  if (!is_shared(life)) record.life.store(life | subtask_record::shared, std::memory_order_release);
}

inline bool is_last_holder(const subtask_record& record) noexcept {
  constexpr std::uint32_t irrelevant = subtask_record::shared | subtask_record::finished;
  return (record.life.load(std::memory_order_acquire) & ~irrelevant) == subtask_record::reference;
}

/// Whether the joiner has heard of it, or never will. Acquire: its verdict and value are visible.
inline bool is_finished(const subtask_record& record) noexcept {
  return (record.life.load(std::memory_order_acquire) & subtask_record::finished) != 0;
}

[[gnu::always_inline]] inline void free_record_memory(void* memory, const subtask_ops& ops,
                                                      thread_state* self) noexcept {
  if (ops.heap_alignment != 0) [[unlikely]] {
    ::operator delete(memory, std::align_val_t{ops.heap_alignment});
  } else {
    record_heap::free(memory, self != nullptr ? &self->heap : nullptr);
  }
}

inline void destroy_callable(subtask_record& record) noexcept {
  if (rarely(record.ops->destroy_callable != nullptr)) record.ops->destroy_callable(record);
}

inline void destroy_value(subtask_record& record) noexcept {
  if (record.ops->destroy_value != nullptr) record.ops->destroy_value(record);
}

/// Frees a finished record, with its result or error.
[[gnu::noinline]] inline void destroy_anywhere(subtask_record& record,
                                               thread_state* self) noexcept {
  if (record.state.load(std::memory_order_relaxed) != verdict::succeeded) {
    std::destroy_at(&record.error);
  } else if (record.ops->keeps_value) {
    destroy_value(record);
  }
  free_record_memory(&record, *record.ops, self);
}

/// The same, quicker, for a thread that has a state.
[[gnu::always_inline]] inline void destroy(subtask_record& record, thread_state& self) noexcept {
  const std::size_t bare_class =
      record.marks.load(std::memory_order_relaxed) / subtask_record::bare_step;
  if ((usually(record.state.load(std::memory_order_relaxed) == verdict::succeeded) ||
       !record.error) &&
      usually(bare_class != 0)) {
    self.heap.free_sized(&record, bare_class);
  } else {
    destroy_anywhere(record, &self);
  }
}

[[gnu::always_inline]] inline void retain(subtask_record& record, thread_state& home,
                                          const thread_state* self) noexcept {
  guarded(record, home, self, [](std::uint32_t life) { return life + subtask_record::reference; });
}

inline constexpr auto without_reference = [](std::uint32_t life) {
  return life - subtask_record::reference;
};

/// Gives up the reference of a handle or an edge.
[[gnu::noinline]] inline void release(subtask_record& record, thread_state& home,
                                      thread_state* self) noexcept {
  if (is_last_holder(record) ||
      guarded(record, home, self, without_reference) < subtask_record::reference) {
    destroy_anywhere(record, self);
  }
}

/// The same, quicker, on the scope's thread.
[[gnu::always_inline]] inline void release_at_home(subtask_record& record,
                                                   thread_state& home) noexcept {
  if (is_last_holder(record)) return destroy(record, home);
  home.lock.lock_as_owner_and([&record, &home](biased_lock::ticket held) {
    const std::uint32_t life = record.life.load(std::memory_order_relaxed);
    const bool simple = usually(!is_shared(life)) && usually(life >= 2 * subtask_record::reference);
    if (simple) apply(record, life, without_reference);
    biased_lock::unlock(held);
    if (!simple) release(record, home, &home);
  });
}

/// Gives up the engine's reference, and returns the edges that were waiting for the record.
[[gnu::always_inline]] inline edge* finish(subtask_record& record, thread_state& home,
                                           thread_state& self) noexcept {
  edge* dependents = nullptr;
  const auto let_go = [&](std::uint32_t life) {
    dependents = record.dependents;
    return without_reference(life | subtask_record::finished);
  };
  if (is_last_holder(record) || guarded(record, home, &self, let_go) < subtask_record::reference) {
    destroy(record, self);
  }
  return dependents;
}

}  // namespace taskscope::detail
