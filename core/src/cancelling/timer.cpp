#include "cancelling/timer.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>

#include "cancelling/cancellation.hpp"
#include "model/thread_state.hpp"
#include "platform/os.hpp"

namespace taskscope::detail {
namespace {

using namespace std::chrono_literals;

constexpr nanoseconds timer_idle_life = 2s;

// On whole milliseconds, so that one wake-up serves all threads.
instant next_poll() noexcept { return std::chrono::floor<std::chrono::milliseconds>(now()) + 1ms; }

// Cancels the node without the lock, and keeps it in the thread's list meanwhile.
void cancel_unlocked(thread_guard& guard, scope_node& node, cancel_reason reason) noexcept {
  const pin pinned(node);
  guard.unlocked([&] {
    cancel(node, reason);
    // That may have made this thread a member of TBB, and once the pin is out the program may
    // finalize.
    bridge::leave_scheduler();
  });
}

// Cancels what is due on one thread, and returns when to come again.
instant visit(thread_state& thread) noexcept {
  alarm_book& book = thread.alarms;
  thread_guard guard(thread);
  while (!book.deadlines.empty() && book.deadlines.begin()->first <= now()) {
    scope_node& node = *book.deadlines.begin()->second;
    remove_alarm(node);
    cancel_unlocked(guard, node, cancel_reason::deadline);
  }
  if (book.polled) {
    bool hosted = false;
    for (lane* next = thread.bottom.above; next != nullptr; next = next->above) {
      if (next->is_guest() || next->task.host == nullptr) continue;
      scope_node& node = *next->scope;
      if (!node.is_live() || node.why.load(std::memory_order_relaxed) != cause::none) continue;
      hosted = true;
      if (bridge::is_cancelled(*node.task.host))
        cancel_unlocked(guard, node, cancel_reason::tbb_group);
    }
    book.polled = hosted;
  }
  book.next_visit = std::min(book.polled ? next_poll() : never,
                             book.deadlines.empty() ? never : book.deadlines.begin()->first);
  return book.next_visit;
}

class timer {
 public:
  static timer& instance() {
    static timer& only = *new timer;  // never destroyed: its thread may outlive main()
    [[maybe_unused]] static const bool survives_fork = (os::after_fork(start_afresh), true);
    return only;
  }

  void schedule(thread_state& thread, instant time) {
    const std::lock_guard guard(mutex_);
    if (!running_) start();
    list(thread, time);
    if (time < wakes_at_) {
      wakes_at_ = time;
      changed_.notify_one();
    }
  }

 private:
  static void start_afresh() noexcept {
    std::construct_at(&instance());
    for (thread_state* next = first_known_thread(); next != nullptr; next = next->next_known) {
      next->alarms.due = next->alarms.next_visit = never;
      next->alarms.polled = false;
    }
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

  void list(thread_state& thread, instant time) noexcept {
    alarm_book& book = thread.alarms;
    if (time >= book.due) return;
    if (book.due == never) book.next_due = std::exchange(first_, &thread);
    book.due = time;
  }

  // The link that points at the thread due soonest. The list is not empty.
  thread_state** soonest() noexcept {
    thread_state** best = &first_;
    for (thread_state** link = &first_; *link != nullptr; link = &(*link)->alarms.next_due) {
      if ((*link)->alarms.due < (*best)->alarms.due) best = link;
    }
    return best;
  }

  void run() noexcept {
    os::name_this_thread("taskscope-timer");
    os::wake_punctually();
    std::unique_lock lock(mutex_);
    for (;;) {
      wakes_at_ = never;
      if (!changed_.wait_for(lock, timer_idle_life, [this] { return first_ != nullptr; })) break;
      thread_state** link = soonest();
      thread_state& thread = **link;
      wakes_at_ = thread.alarms.due;
      if (wakes_at_ > now()) {
        changed_.wait_until(lock, instant(wakes_at_));
        continue;
      }
      *link = thread.alarms.next_due;
      thread.alarms.due = never;
      lock.unlock();
      const instant next = visit(thread);
      lock.lock();
      list(thread, next);
    }
    running_ = false;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  thread_state* first_ = nullptr;  // the threads whose `due` is not never
  instant wakes_at_ = never;
  bool running_ = false;
};

// Makes sure that the timer visits the thread by `time`. The caller holds the thread's lock, which
// the timer never waits for while it holds its own.
void promise_visit(thread_state& thread, instant time) {
  if (time >= thread.alarms.next_visit) return;
  timer::instance().schedule(thread, time);
  thread.alarms.next_visit = time;
}

}  // namespace

bool set_deadline_locked(scope_node& node, instant deadline) {
  alarm_book& book = node.thread->alarms;
  const bool passed = has_passed(deadline);
  if (!passed) {
    promise_visit(*node.thread, deadline);
    if (book.spare_entry.empty()) {
      book.deadlines.emplace(deadline, &node);
    } else {
      book.spare_entry.value() = {deadline, &node};
      book.deadlines.insert(std::move(book.spare_entry));
    }
  }
  remove_alarm(node);  // that of the deadline it had
  node.mark_for_cleaning();
  node.own_deadline.store(deadline, std::memory_order_relaxed);
  node.limit_deadline(deadline);
  return passed;
}

void set_deadline(scope_node& node, instant deadline) {
  {
    const owner_guard guard(*node.thread);
    if (deadline >= node.deadline.load(std::memory_order_relaxed) ||
        !set_deadline_locked(node, deadline)) {
      return;
    }
  }
  settle(node);
}

void watch_hosts(thread_state& self) {
  const owner_guard guard(self);
  if (self.alarms.polled) return;
  promise_visit(self, next_poll());
  self.alarms.polled = true;
}

[[gnu::noinline]] void remove_alarm(scope_node& node) noexcept {
  const instant deadline = node.own_deadline.load(std::memory_order_relaxed);
  if (deadline == never) return;
  alarm_book& book = node.thread->alarms;
  if (auto entry = book.deadlines.extract({deadline, &node})) book.spare_entry = std::move(entry);
}

}  // namespace taskscope::detail
