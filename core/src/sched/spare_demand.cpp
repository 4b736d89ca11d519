#include "sched/spare_demand.hpp"

#include <algorithm>
#include <chrono>
#include <new>

#include "os/process_wide.hpp"
#include "os/thread_pool.hpp"
#include "sched/recursion.hpp"
#include "sched/turn_holder.hpp"
#include "tree/tree_walk.hpp"

namespace taskscope::detail {

class spare_demand::budget {
 public:
  void begin_wait(wait_kind kind) noexcept { count_of(kind).fetch_add(1); }

  void end_wait(wait_kind kind) noexcept {
    // Sequentially consistent, as is admits(): it sees this count, or this sees it in the queue.
    const unsigned before = count_of(kind).fetch_sub(1);
    if (kind == wait_kind::declared || before == most_internal_waits) call_next();
  }

  /// If not, the tree is queued.
  bool admits(spare_demand& tree) noexcept {
    if (has_room()) return true;
    const std::lock_guard lock(mutex_);
    tree.has_used_alarm_.store(true);
    if (!std::exchange(tree.is_queued_, true)) queue_.push_back(tree);
    has_queue_.store(true);
    return has_room();
  }

  /// The next tree gets a pass, so that one with a long queue cannot keep all the threads.
  void call_next() noexcept {
    if (!has_queue_.load()) return;
    const std::lock_guard lock(mutex_);
    if (spare_demand* const tree = queue_.pop_front()) {
      tree->is_queued_ = false;
      tree->has_pass_.store(true);
      tree->search_at(now());
    }
    has_queue_.store(!queue_.empty());
  }

  /// For a tree that has had its turn. Room may be left for more.
  void go_on() noexcept {
    if (has_room()) call_next();
  }

  void forget(spare_demand& tree) noexcept {
    const std::lock_guard lock(mutex_);
    if (std::exchange(tree.is_queued_, false)) queue_.erase(tree);
  }

 private:
  static constexpr unsigned most_declared_waits = 1024;
  static constexpr unsigned most_internal_waits = 3 * most_declared_waits;

  std::atomic<unsigned>& count_of(wait_kind kind) noexcept {
    return kind == wait_kind::declared ? declared_ : internal_;
  }

  [[nodiscard]] bool has_room() const noexcept {
    return declared_.load() < most_declared_waits && internal_.load() < most_internal_waits;
  }

  std::atomic<unsigned> declared_{0};
  std::atomic<unsigned> internal_{0};
  std::atomic<bool> has_queue_{false};
  std::mutex mutex_;
  intrusive_list<spare_demand> queue_;
};

void spare_demand::begin_wait_on_spare(wait_kind kind) noexcept {
  process_wide<budget>().begin_wait(kind);
}

void spare_demand::end_wait_on_spare(wait_kind kind) noexcept {
  process_wide<budget>().end_wait(kind);
}

// A spare thread's first link is the helper that it has come as.
bool spare_demand::is_own_spare(const thread_state& thread) const noexcept {
  const tree_link& first = *thread.bottom.above;
  return thread.holder != nullptr && thread.holder->is_spare() && first.is_guest() &&
         static_cast<const guest&>(first).spares == this;
}

// Without a declared wait, every blocked thread is waiting for one that is at work. With one, some
// spare must be free to work, even if those who were replaced have long since gone on.
unsigned spare_demand::wanted() const noexcept {
  const unsigned declared = declared_waits_.load();
  return declared != 0 ? std::max(declared + internal_waits_.load(), blocked_spares_.load() + 1)
                       : 0;
}

void spare_demand::list(steal_point& point) noexcept {
  // A service finds the threads for its own requests.
  const lineage& line = *point.base().task.inherited;
  if (line.confined || line.request != nullptr) return;
  if (point.is_listed.load(std::memory_order_relaxed)) return;
  point.is_listed.store(true, std::memory_order_relaxed);
  listed_.push_back(point);
}

void spare_demand::unlist(steal_point& point) noexcept {
  listed_.erase(point);
  point.is_listed.store(false, std::memory_order_release);
}

void spare_demand::unlist_ended(steal_point& point) noexcept {
  const std::lock_guard lock(mutex_);
  if (point.is_listed.load(std::memory_order_relaxed)) unlist(point);
}

// A steal point that begins behind the walk has passed through a lock after it, and so its first
// offer sees the flag.
void spare_demand::start_listing() noexcept {
  is_listing_.store(true);
  thread_guard guard(*root_.thread, fence_for_all_threads);
  walk(guard, root_, [this](tree_link& next) {
    const lane* const runs = lane_of(next);
    if (runs != nullptr && runs->task.inherited->spares == this) list(*runs->offers);
    return false;
  });
}

// Calls `found` on a lane with work, under its thread's lock, and returns true, if there is one.
template <std::invocable<lane&> Found>
bool spare_demand::search(Found found) noexcept {
  while (steal_point* const point = listed_.front()) {
    {
      thread_state& thread = point->base().thread();
      const thread_guard guard(thread);
      if (lane* const source = find_work(*point, search_order_for(thread))) {
        found(*source);
        return true;
      }
      point->ask_for_notice();
    }
    unlist(*point);
  }
  return false;
}

// Starts one more spare thread, if one is wanted and has work. That one does the same.
void spare_demand::staff(std::unique_lock<std::mutex>& lock) noexcept {
  if (spares_ >= wanted()) return;
  // The hold needs no lock of the root's: the work that was found keeps the root from ending.
  if (!search([this](lane& /*source*/) { root_.hold(); })) return;
  if (has_pass_.exchange(false) || process_wide<budget>().admits(*this)) {
    constexpr std::chrono::milliseconds longest_wait_for_turn{25};
    if (turns_ == nullptr) {
      const auto width = static_cast<std::size_t>(root_.line().width);
      turns_.reset(new (std::nothrow) core_turns(width, longest_wait_for_turn, nullptr));
    }
    const bool can_start = turns_ != nullptr;
    ++spares_;
    lock.unlock();
    if (can_start && start_on_pool(work_as_spare, this)) return;
    replace_spare();
  }
  root_.release();
}

void spare_demand::replace_spare() noexcept {
  const std::lock_guard lock(mutex_);
  --spares_;
  search_at(now() + std::chrono::milliseconds(10));
}

bool spare_demand::search_at(instant time) noexcept {
  const auto ring = [](void* argument) noexcept {
    auto& self = *static_cast<spare_demand*>(argument);
    const bool has_pass = self.has_pass_.load();
    {
      std::unique_lock lock(self.mutex_);
      self.is_search_booked_ = false;
      self.staff(lock);
    }
    if (!has_pass) return;
    self.has_pass_.store(false);
    process_wide<budget>().go_on();
  };
  has_used_alarm_.store(true);
  return alarm_.try_set(time, ring, this);
}

void spare_demand::add_blocked(const thread_state& thread, wait_kind kind,
                               steal_point* nearest) noexcept {
  root_.mark_for_reset();
  if (is_own_spare(thread)) blocked_spares_.fetch_add(1);
  // Sequentially consistent: of two threads that block at once, one sees both counts.
  count_of(kind).fetch_add(1);
  if (declared_waits_.load() == 0) return;
  std::unique_lock lock(mutex_);
  if (!is_listing_.load()) start_listing();
  if (nearest != nullptr && nearest->is_listed.load(std::memory_order_relaxed)) {
    listed_.erase(*nearest);
    listed_.push_front(*nearest);
  }
  staff(lock);
}

// Most forks are run by their owner long before a sleeping thread could wake. So offers start a
// search only once a millisecond, and sleepers hardly slow the scopes beside them.
void spare_demand::list_offer(steal_point& point) noexcept {
  std::unique_lock lock(mutex_);
  list(point);
  if (spares_ >= wanted() || is_search_booked_) return;
  const instant time = now();
  const instant due = std::max(time, next_search_);
  next_search_ = due + std::chrono::milliseconds(1);
  is_search_booked_ = due != time && search_at(due);
  if (!is_search_booked_) staff(lock);
}

stolen_batch spare_demand::take_for_spare(bool is_first) noexcept {
  stolen_batch work;
  std::unique_lock lock(mutex_);
  if (spares_ <= wanted() && (is_first || process_wide<budget>().admits(*this)) &&
      search([&](lane& source) { work = steal(source); })) {
    staff(lock);
  } else {
    --spares_;
  }
  return work;
}

void spare_demand::reset() noexcept {
  // The owner may be closing the root inside blocking().
  declared_waits_.store(0, std::memory_order_relaxed);
  if (!is_listing_.load(std::memory_order_relaxed)) return;
  if (has_used_alarm_.load()) {
    // A search that is under way finds no work now, so it does not queue the tree again.
    process_wide<budget>().forget(*this);
    alarm_.cancel();
    if (has_pass_.exchange(false)) process_wide<budget>().go_on();
  }
  turns_.reset();
  while (!listed_.empty()) unlist(*listed_.front());
  next_search_ = {};
  is_search_booked_ = false;
  has_used_alarm_.store(false, std::memory_order_relaxed);
  is_listing_.store(false, std::memory_order_relaxed);
}

}  // namespace taskscope::detail
