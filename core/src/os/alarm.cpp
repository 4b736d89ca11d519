#include "os/alarm.hpp"

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "os/process_wide.hpp"
#include "os/spin_lock.hpp"
#include "os/system.hpp"

namespace taskscope::detail {

class timer {
 public:
  void add(alarm& added, instant time, alarm::handler call, void* argument) {
    const std::lock_guard guard(mutex_);
    if (!running_) start();
    if (is_listed(added) && added.time_ <= time) return;
    unlist(added);
    added.time_ = time;
    added.call_ = call;
    added.argument_ = argument;
    added.listed_by_ = number_;
    alarm* before = alarms_.back();
    while (before != nullptr && before->time_ > time) before = alarms_.previous(*before);
    alarms_.insert_after(before, added);
    if (time < wakes_at_) {
      wakes_at_ = time;
      changed_.notify_one();
    }
  }

  void remove(alarm& removed) noexcept {
    std::unique_lock lock(mutex_);
    // A handler may set its alarm again, so that is undone last.
    while (ringing_.load(std::memory_order_relaxed) == &removed) {
      removed_while_ringing_ = true;
      lock.unlock();
      spin_until([&] { return ringing_.load(std::memory_order_relaxed) != &removed; });
      lock.lock();
    }
    unlist(removed);
  }

 private:
  static constexpr std::chrono::seconds idle_life{2};

  [[nodiscard]] bool is_listed(const alarm& member) const noexcept {
    return member.listed_by_ == number_;
  }

  void unlist(alarm& member) noexcept {
    if (is_listed(member)) alarms_.erase(member);
    member.listed_by_ = 0;
  }

  void start() {
    try {
      const os::signals_refused inherited;
      std::thread([this] { run(); }).detach();
    } catch (const std::system_error& error) {
      throw std::system_error(error.code(), "taskscope could not start its timer thread");
    }
    running_ = true;
  }

  void run() noexcept {
    os::name_this_thread("taskscope-timer");
    os::wake_punctually();
    std::unique_lock lock(mutex_);
    for (;;) {
      if (alarm* const next = alarms_.front(); next == nullptr) {
        wakes_at_ = never;
        const bool timed_out = changed_.wait_for(lock, idle_life) == std::cv_status::timeout;
        if (timed_out && alarms_.empty()) break;
        // The alarm that woke it may be gone again. Sleeping until its time anyway spares the next
        // ones, which tend to be as short-lived, a wake-up each.
        if (wakes_at_ != never && alarms_.empty()) wait_until(lock, wakes_at_);
      } else if (next->time_ > now()) {
        wait_until(lock, next->time_);
      } else {
        ring(lock, *next);
      }
    }
    running_ = false;
  }

  void wait_until(std::unique_lock<std::mutex>& lock, instant time) noexcept {
    wakes_at_ = time;
    changed_.wait_until(lock, time);
  }

  void ring(std::unique_lock<std::mutex>& lock, alarm& due) noexcept {
    unlist(due);
    const alarm::handler call = due.call_;
    void* const argument = due.argument_;
    wakes_at_ = instant::min();  // it looks at the list before it next sleeps
    ringing_.store(&due, std::memory_order_relaxed);
    lock.unlock();
    call(argument);
    lock.lock();
    if (std::exchange(removed_while_ringing_, false)) unlist(due);
    ringing_.store(nullptr, std::memory_order_relaxed);
  }

  // In the child of a fork() there is a new timer, and the alarms of the old one count as unset.
  static inline constinit std::uint64_t timers_made = 0;
  const std::uint64_t number_ = ++timers_made;

  std::mutex mutex_;  // guards the rest
  std::condition_variable changed_;
  intrusive_list<alarm> alarms_;  // earliest first
  instant wakes_at_ = never;
  std::atomic<const alarm*> ringing_{nullptr};
  bool removed_while_ringing_ = false;
  bool running_ = false;
};

void alarm::set(instant time, handler call, void* argument) {
  process_wide<timer>().add(*this, time, call, argument);
}

bool alarm::try_set(instant time, handler call, void* argument) noexcept {
  try {
    set(time, call, argument);
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

void alarm::cancel() noexcept { process_wide<timer>().remove(*this); }

}  // namespace taskscope::detail
