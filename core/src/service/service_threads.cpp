#include "service/service_threads.hpp"

#include <chrono>
#include <new>
#include <system_error>
#include <thread>
#include <utility>

#include "os/before_exit.hpp"
#include "os/thread_pool.hpp"
#include "tbb/arenas.hpp"

namespace taskscope::detail {
namespace {

template <void (service_threads::*Member)() noexcept>
void call_member(void* object) noexcept {
  (static_cast<service_threads*>(object)->*Member)();
}

}  // namespace

void service_threads::start() {
  process_wide<before_exit>();
  state_for_stayer_ = lease_thread_state();
  if (width_ > 1) {
    home_.emplace(width_).initialize();
    loops_.emplace(*home_);
  }
  stopped_.close();
  pool_threads_.store(1);
  if (!start_on_pool(call_member<&service_threads::stay>, this)) {
    throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again),
                            "taskscope could not start a service's thread");
  }
}

void service_threads::stop() noexcept {
  {
    const core_turns::guard lock(turns_);
    is_stopping_ = true;
    for (const intrusive_list<member>* idle : {&idle_at_home_, &idle_spares_}) {
      for (member* next = idle->front(); next != nullptr; next = idle->next(*next)) {
        next->signal.raise();
      }
    }
  }
  spin_until([this] { return home_calls_.load() == 0; });
  const tbb_visit visit;
  stopped_.open();
  spin_until([this] { return pool_threads_.load() == 0; });
  loops_.reset();
  home_.reset();
}

thread_source::call service_threads::prepare_call(dispatcher who, bool is_tbb_slow) noexcept {
  // The timer calls because a home thread is stuck, or has not come.
  const bool is_timer = who == dispatcher::timer;
  const bool tries_tbb = std::exchange(has_spare_failed_, false) || (!is_timer && !is_tbb_slow);
  if (idle_at_home_.empty() && home_ && home_slots_taken_ < width_ && tries_tbb) {
    ++home_slots_taken_;
    home_calls_.fetch_add(2, std::memory_order_relaxed);  // the caller, and the thread that comes
    return {is_timer ? call_member<&service_threads::call_at_home_from_timer>
                     : call_member<&service_threads::call_at_home>,
            this};
  }
  if (member* const idle = (idle_at_home_.empty() ? idle_spares_ : idle_at_home_).pop_front()) {
    idle->is_listed = false;
    if (idle->signal.is_sleeping()) idle->place.keep_off(idle->thread, turns_.busy_cores());
    return {.wake = idle->signal.begin_raise()};
  }
  const auto start_spare = [](void* argument) noexcept {
    const auto run = [](void* object) noexcept {
      auto& threads = *static_cast<service_threads*>(object);
      thread_state* const self = try_this_thread();
      self != nullptr ? threads.work_as_spare(*self, false) : threads.give_up_call(false);
    };
    if (!start_on_pool(run, argument)) static_cast<service_threads*>(argument)->give_up_call(false);
  };
  pool_threads_.fetch_add(1, std::memory_order_relaxed);
  return {start_spare, this};
}

void service_threads::dismiss(member& self) noexcept {
  const bool is_core_idle = turns_.has_idle_core();
  self.is_listed = self.may_be_called = !self.is_home || !is_core_idle;
  if (!self.is_listed) {
    --home_slots_taken_;
    return;
  }
  // On that core a home thread could help with TBB algorithms.
  if (is_core_idle && !idle_at_home_.empty()) idle_at_home_.back()->signal.raise();
  idle_list(self).push_front(self);  // the warmest is called first, and the others run out of time
  if (is_stopping_) self.signal.raise();
}

[[gnu::noinline]] void service_threads::give_up_call(bool is_at_home) noexcept {
  {
    const core_turns::guard lock(turns_);
    if (is_at_home) --home_slots_taken_;
    has_spare_failed_ = !is_at_home;
    turns_.note_failed_call(!is_at_home);
  }
  (is_at_home ? home_calls_ : pool_threads_).fetch_sub(1);
}

void service_threads::call_at_home() noexcept {
  try {
    // oneTBB takes enqueued tasks in a flow graph's wait too, and there a request may lie beneath.
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
    home_->enqueue([this] { loops_->is_here() ? arrive_at_home() : give_up_call(true); });
  } catch (const std::bad_alloc&) {
    give_up_call(true);
  }
  home_calls_.fetch_sub(1);  // enqueue() may use the arena after its task has run
}

void service_threads::call_at_home_from_timer() noexcept {
  home_calls_.fetch_add(1);
  {
    const tbb_visit visit;
    call_at_home();
  }
  home_calls_.fetch_sub(1);
}

[[gnu::noinline]] void service_threads::arrive_at_home() noexcept {
  thread_state* const self = try_this_thread();
  if (self == nullptr) return give_up_call(true);
  // No longer, because other arenas may want the worker.
  constexpr std::chrono::milliseconds longest_rest{4};
  member as(true);
  do {
    as.place.restore();
    work_.serve(*self, as);
  } while (as.may_be_called && await_call(as, now() + longest_rest, false));
  home_calls_.fetch_sub(1);
}

void service_threads::stay() noexcept {
  thread_state& self = adopt(std::move(state_for_stayer_));
  if (!home_) return work_as_spare(self, true);
  home_->execute([this] {
    outermost_loop::begin();
    stopped_.wait(bridge::no_isolation);
    outermost_loop::end();
  });
  leave_tbb();
  pool_threads_.fetch_sub(1);
}

void service_threads::work_as_spare(thread_state& self, bool stays) noexcept {
  // No longer, because TBB tasks that requests have left in its arena may have nobody else.
  constexpr std::chrono::seconds idle_life{1};
  // An arena that admits workers costs one of them up to a millisecond to close. Where there are
  // this many threads, there are other requests to fill the cores.
  const bool wants_workers = pool_threads_.load() <= 8 * static_cast<std::size_t>(width_);
  if (cores_) os::set_own_cores(*cores_);  // and not those of the thread that started it
  member as(false);
  private_arenas arenas(wants_workers);
  const auto tidy_up = [&] {
    arenas.close();
    leave_tbb();
  };
  bool is_tidy = false;
  self.has_private_arena = true;
  do {
    do {
      as.place.restore();
      arenas.execute(width_, [&] { work_.serve(self, as); });
    } while (await_call(as, now() + idle_life, stays));
    is_tidy = process_wide<before_exit>().call(tidy_up);
  } while (stays && await_call(as, never, stays));
  self.has_private_arena = false;
  pool_threads_.fetch_sub(1);
  if (is_tidy) return;
  for (;;) std::this_thread::sleep_for(idle_life);  // the process is ending, so it keeps its arenas
}

// Returns whether it has been called. If not, it is still on the idle list only if it `stays`.
bool service_threads::await_call(member& self, instant limit, bool stays) noexcept {
  while (!self.signal.take() && now() < limit) self.signal.sleep_until(limit);
  const core_turns::guard lock(turns_);
  self.signal.take();
  if (!self.is_listed) return true;
  const bool leaves = !stays || (is_stopping_ && limit == never);
  if (leaves) idle_list(self).erase(self);
  if (self.is_home) --home_slots_taken_;
  if (is_stopping_ && !leaves) self.signal.raise();  // for its next wait
  return false;
}

}  // namespace taskscope::detail
