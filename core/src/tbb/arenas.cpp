#include "tbb/arenas.hpp"

#include <oneapi/tbb/global_control.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <new>
#include <optional>
#include <utility>

#include "os/build_mode.hpp"
#include "os/process_wide.hpp"
#include "tbb/bridge.hpp"

namespace taskscope::detail {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local constinit entry_detector* newest_detector = nullptr;

bool workers_are_allowed() noexcept {
  return tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism) > 1;
}

// oneTBB 2021.8 frees an arena that has had tasks only once a worker has found it empty. Spare
// threads can leave arenas faster than that, and each one that is left slows all of TBB.
class abandoned_arenas {
 public:
  [[nodiscard]] bool are_too_many() noexcept {
    const std::lock_guard lock(mutex_);
    return free_place() == nullptr;
  }

  void add(tbb::task_arena& arena) noexcept try {
    const std::lock_guard lock(mutex_);
    if (place* const found = free_place()) start_observing(found->emplace(arena));
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it goes uncounted
  }

 private:
  using place = std::optional<tbb::task_scheduler_observer>;  // which stops as its arena is freed

  place* free_place() noexcept {
    const auto is_free = [](const place& next) { return !next || !next->is_observing(); };
    auto* const found = std::ranges::find_if(places_, is_free);
    return found != places_.end() ? found : nullptr;
  }

  std::mutex mutex_;
  std::array<place, 64> places_;
};

class arena_references {
 public:
  void add(const arena_reference& added) noexcept try {
    const std::lock_guard lock(mutex_);
    std::erase_if(by_identity_, [](const auto& entry) { return entry.second.expired(); });
    by_identity_.emplace(bridge::identity_of(*added), added);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is not shared
  }

  arena_reference find(const void* identity) noexcept {
    const std::lock_guard lock(mutex_);
    auto [next, end] = by_identity_.equal_range(identity);
    for (; identity != nullptr && next != end; ++next) {
      if (arena_reference found = next->second.lock()) return found;
    }
    return nullptr;
  }

 private:
  std::mutex mutex_;
  std::multimap<const void*, std::weak_ptr<tbb::task_arena>> by_identity_;
};

}  // namespace

// Each thread keeps oneTBB's record of the last observer that it has met, even after that observer
// has gone. The pointer to it lies in memory from tbbmalloc, where LeakSanitizer does not look.
void start_observing(tbb::task_scheduler_observer& observer) {
  const leak_check_pause pause;
  observer.observe(true);
}

bool is_member_of_tbb() noexcept {
  return tbb::this_task_arena::current_thread_index() != tbb::task_arena::not_initialized;
}

void leave_tbb() noexcept {
  // finalize() first frees the calling thread's state. It goes on to stop the workers only if its
  // handle is the last one, which `kept` prevents.
  if (!is_member_of_tbb()) return;
  const tbb::task_scheduler_handle kept{tbb::attach{}};
  tbb::task_scheduler_handle used{tbb::attach{}};
  tbb::finalize(used, std::nothrow);
}

bool admits_workers(const tbb::task_arena* arena) noexcept {
  const bool has_room = arena != nullptr
                            ? arena->max_concurrency() > 1 && !bridge::excludes_workers(*arena)
                            : tbb::this_task_arena::max_concurrency() > 1;
  return has_room && workers_are_allowed();
}

entry_detector::entry_detector(tbb::task_arena& arena)
    : task_scheduler_observer(arena), outer_(std::exchange(newest_detector, this)) {}

entry_detector::~entry_detector() {
  observe(false);
  newest_detector = outer_;
}

void entry_detector::on_scheduler_entry(bool /*is_worker*/) {
  for (const entry_detector* own = newest_detector; own != nullptr; own = own->outer_) {
    if (own == this) seen_ = true;
  }
}

steal_detector::steal_detector() {
  tbb::task_arena(1).execute([this] { start_observing(detector_); });  // from outside the arena
}

bool is_inside(tbb::task_arena& arena) {
  entry_detector detector(arena);
  start_observing(detector);
  return detector.has_seen_this_thread();
}

void execute_in(tbb::task_arena& arena, function_ref body) noexcept {
  // oneTBB orders the hand-over both ways, but ThreadSanitizer cannot see into it.
  std::atomic<const function_ref*> handed;
  handed.store(&body, std::memory_order_release);
  arena.execute([&handed] {
    (*handed.load(std::memory_order_acquire))();
    handed.store(nullptr, std::memory_order_release);
  });
  handed.load(std::memory_order_acquire);
}

arena_reference attach_to_current_arena(arena_reference unused) noexcept {
  unused->initialize(tbb::attach{});
  process_wide<arena_references>().add(unused);
  return unused;
}

arena_reference find_reference(const tbb::task_arena& arena) noexcept {
  return process_wide<arena_references>().find(bridge::identity_of(arena));
}

void private_arenas::execute(int width, function_ref body) noexcept {
  auto found = by_width_.find(width);
  if (found == by_width_.end()) {
    const bool takes_workers =
        wants_workers_ && workers_are_allowed() && !process_wide<abandoned_arenas>().are_too_many();
    const unsigned reserved = takes_workers ? 1U : static_cast<unsigned>(width);
    try {
      found = by_width_.try_emplace(width, width, reserved).first;
    } catch (const std::bad_alloc&) {
      return body();  // in the thread's implicit arena
    }
  }
  found->second.execute(body);  // on this thread, for which the arena reserves a slot
}

void private_arenas::close() noexcept {
  for (auto& [width, arena] : by_width_) {
    bridge::run_leftover_tasks(arena);
    if (admits_workers(&arena)) process_wide<abandoned_arenas>().add(arena);
  }
  by_width_.clear();
}

}  // namespace taskscope::detail
