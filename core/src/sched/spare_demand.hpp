#pragma once

// How many spare threads a tree of scopes needs, and where their work is.
//
// While some task of the tree is in a declared wait, each of the tree's blocked threads may be
// replaced by a spare one, if there is a subtask to start. From the first such wait on, the tree
// lists the steal points that may have work. A search unlists one only as it asks it for notice,
// and an offer lists it again. So no subtask is overlooked, and a search does not visit the
// sleepers.

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>

#include "os/alarm.hpp"
#include "os/hints.hpp"
#include "os/intrusive_list.hpp"
#include "sched/core_turns.hpp"
#include "sched/stolen_batch.hpp"
#include "sched/wait_kind.hpp"

namespace taskscope::detail {

class spare_demand : public list_member<spare_demand> {
 public:
  explicit spare_demand(scope_node& root) noexcept : root_(root) {}

  // Each caller keeps the root from closing, and holds no lock.

  /// Counts a thread that is about to block. `nearest`, unless null, is where a spare looks first.
  void add_blocked(const thread_state& thread, wait_kind kind, steal_point* nearest) noexcept;
  void remove_blocked(const thread_state& thread, wait_kind kind) noexcept {
    count_of(kind).fetch_sub(1);
    if (is_own_spare(thread)) blocked_spares_.fetch_sub(1);
  }

  [[gnu::always_inline]] void note_offer(steal_point& point) noexcept {
    if (rarely(is_listing_.load())) list_offer(point);
  }

  /// For a steal point whose base has been unlinked.
  void forget(steal_point& point) noexcept {
    // Acquire: a search that has unlisted it (release) has done with it.
    if (rarely(point.is_listed.load(std::memory_order_acquire))) unlist_ended(point);
  }

  /// For a spare thread. If there is no batch, the thread no longer counts as one of the tree's.
  [[nodiscard]] stolen_batch take_for_spare(bool is_first) noexcept;

  /// For a spare thread that cannot work. Another is tried a little later.
  void replace_spare() noexcept;

  /// For the root's owner, as it closes.
  void reset() noexcept;

  /// Each spare thread has a hold on it.
  [[nodiscard]] scope_node& root() const noexcept { return root_; }

  /// For spare threads whose waits have ended.
  [[nodiscard]] core_turns& turns() const noexcept { return *turns_; }

  // At most 1,024 spare threads of the process are in a declared wait, and 3,072 in an internal
  // one. Past that, trees queue up, and each declared wait that ends lets the first of them start
  // another thread.
  static void begin_wait_on_spare(wait_kind kind) noexcept;
  static void end_wait_on_spare(wait_kind kind) noexcept;

 private:
  class budget;

  std::atomic<unsigned>& count_of(wait_kind kind) noexcept {
    return kind == wait_kind::declared ? declared_waits_ : internal_waits_;
  }

  [[nodiscard]] bool is_own_spare(const thread_state& thread) const noexcept;
  [[nodiscard]] unsigned wanted() const noexcept;
  void list_offer(steal_point& point) noexcept;
  void unlist_ended(steal_point& point) noexcept;
  bool search_at(instant time) noexcept;

  // The caller of these holds the lock.
  void list(steal_point& point) noexcept;
  void unlist(steal_point& point) noexcept;
  void start_listing() noexcept;
  template <std::invocable<lane&> Found>
  bool search(Found found) noexcept;
  void staff(std::unique_lock<std::mutex>& lock) noexcept;

  scope_node& root_;
  std::atomic<bool> is_listing_{false};
  std::atomic<unsigned> declared_waits_{0};
  std::atomic<unsigned> internal_waits_{0};
  std::atomic<unsigned> blocked_spares_{0};  // of the threads in those two counts

  std::mutex mutex_;  // guards the members down to the alarm; taken before a thread's lock
  intrusive_list<steal_point> listed_;
  unsigned spares_ = 0;
  std::unique_ptr<core_turns> turns_;  // made before the first of them starts
  instant next_search_{};              // before which an offer starts none
  bool is_search_booked_ = false;

  alarm alarm_;
  std::atomic<bool> has_used_alarm_{false};
  std::atomic<bool> has_pass_{false};  // its turn in the budget's queue has come
  bool is_queued_ = false;             // for the budget, whose lock guards this
};

}  // namespace taskscope::detail
