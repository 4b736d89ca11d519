#pragma once

// Every use of oneTBB's internals, each with the fact about oneTBB that it rests on.

#include <oneapi/tbb/task.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <cstdint>
#include <new>
#include <taskscope/detail/function_ref.hpp>

#include "platform/build_mode.hpp"
#include "platform/hints.hpp"
#include "platform/os.hpp"
#include "platform/thread_slot.hpp"

namespace taskscope::detail::bridge {

using context = tbb::task_group_context;

/// An isolation tag. A thread that waits under a tag takes only tasks spawned under the same one.
using tag = std::uint64_t;

// Private members that oneTBB declares in its headers, and whose places its ABI fixes. An explicit
// instantiation may name them, so the compiler checks each one against the installed version.
template <class Key, auto Member>
struct expose {
  friend constexpr auto member(Key /*key*/) noexcept { return Member; }
};

template <int>
struct key {
#if !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif
  friend constexpr auto member(key) noexcept;
#if !defined(__clang__)
#pragma GCC diagnostic pop
#endif
};

using cancelled_key = key<0>;
using children_key = key<1>;
using rounding_key = key<2>;
using count_key = key<3>;
template struct expose<cancelled_key, &context::my_cancellation_requested>;
template struct expose<children_key, &context::my_may_have_children>;
template struct expose<rounding_key, &context::my_cpu_ctl_env>;
template struct expose<count_key, &tbb::detail::d1::wait_context::m_ref_count>;

/// is_group_execution_cancelled(), without the call into the library.
inline bool is_cancelled(const context& group) noexcept {
  // The timer reads a host's context, whose end ThreadSanitizer cannot always see to come later.
  if constexpr (portable) return const_cast<context&>(group).is_group_execution_cancelled();
  return (group.*member(cancelled_key{})).load(std::memory_order_acquire) != 0;
}

/// Whether a TBB algorithm or group has been started under `group`.
inline bool has_children(const context& group) noexcept {
  return (group.*member(children_key{})).load(std::memory_order_relaxed) != 0;
}

/// cancel_group_execution(). Unless the group has children, it does not make the calling thread a
/// member of TBB, which takes an arena's worth of memory and holds up tbb::finalize.
void cancel(context& group) noexcept;

/// Makes an idle context as good as new. reset() alone would leave has_children() set, and then
/// every later cancellation would take oneTBB's global lock.
inline void renew(context& group) noexcept {
  if (is_cancelled(group)) group.reset();
  (group.*member(children_key{})).store(0, std::memory_order_relaxed);
}

/// oneTBB runs each task, and the algorithms inside it, in the floating-point mode of its context.
/// It builds this object in the context's word. On processors other than x86 that owns memory.
using floating_point_mode = tbb::detail::d1::cpu_ctl_env;

inline floating_point_mode& mode_of(context& group) noexcept {
  return *std::launder(reinterpret_cast<floating_point_mode*>(&(group.*member(rounding_key{}))));
}

/// Gives an isolated_context the mode of `from`, or if that is null the thread's present one.
inline void copy_floating_point_mode(context& to, context* from) noexcept {
  if (from != nullptr) {
    mode_of(to) = mode_of(*from);
  } else {
    mode_of(to).get_env();
  }
}

/// Puts the thread in a context's mode for a while, as running one of its tasks would.
class floating_point_guard {
 public:
  explicit floating_point_guard(context& group) noexcept {
    outer_.get_env();
    changed_ = mode_of(group) != outer_;
    if (changed_) mode_of(group).set_env();
  }
  floating_point_guard(const floating_point_guard&) = delete;
  ~floating_point_guard() {
    if (changed_) outer_.set_env();
  }

 private:
  floating_point_mode outer_;
  bool changed_;
};

/// A context that no other group's cancellation reaches.
struct isolated_context : context {
  isolated_context() : context(isolated, fp_settings) {}
};

/// oneTBB's record of the task that a thread is running. It is not in any header: this is the head
/// of r1::task_dispatcher. The dispatch loop reads `group` and `isolation` only between tasks, and
/// sets them anew for each one, so a task may change them if it puts them back.
struct dispatcher {
  // What a dispatch loop changes while it runs, as if a task had been entered.
  struct level {
    bool outermost = false;       // no task is running
    bool takes_enqueued = false;  // a wait may take enqueued tasks
  };

  const void* thread;  // null while the thread is away in another arena
  context* group;      // what new contexts bind to, and unless outermost, current_context()
  std::uint32_t slots;
  const dispatcher* self;
  tag isolation;
  const void* loop;  // differs between a task and those that run while it waits
  level depth;
};

/// Where oneTBB keeps each thread's dispatcher. It stays unknown in a portable build, and on other
/// versions of oneTBB than those whose source has been read.
struct alignas(8) dispatcher_address {
  unsigned thread_key;  // leads to r1::thread_data
  std::int16_t slot;    // where the key's value can be read, if not 0
  std::uint8_t word;    // where in the thread_data the pointer lies
  bool known;
};

extern constinit std::atomic<dispatcher_address> dispatchers;

/// Sets `dispatchers`, the first time, by running a task and looking for the one that it is given.
/// A thread that is older than oneTBB's key must call it before find_dispatcher().
void locate_dispatchers() noexcept;

/// The dispatcher that this thread is using. Null if that is unknown, or it has not used TBB yet.
[[gnu::always_inline]] inline dispatcher* find_dispatcher() noexcept {
  if constexpr (portable) return nullptr;
  const dispatcher_address address = dispatchers.load(std::memory_order_relaxed);
  void* thread = nullptr;
  if (usually(address.slot != 0)) {
    thread = read_thread_slot(address.slot);
  } else if (address.known) {
    thread = os::thread_value(address.thread_key);
  }
  auto* const words = static_cast<dispatcher**>(thread);
  return words != nullptr ? words[address.word] : nullptr;
}

/// Calls `body` on this thread as a TBB task of `group`, even if that is cancelled, isolated under
/// `isolation` unless that is 0. `body` must not throw.
void dispatch(context& group, tag isolation, function_ref body) noexcept;

/// task_arena::execute(), which may call `body` on another thread. `body` must not throw.
void execute_in(tbb::task_arena& arena, function_ref body) noexcept;

/// A count of 0 or 1 that a thread can wait for inside TBB's scheduler.
class latch {
 public:
  void close() noexcept;
  void open() noexcept;

  /// Runs tasks spawned under `isolation` until the latch is open.
  void wait(tag isolation) noexcept;

 private:
  tbb::detail::d1::wait_context count_{0};
};

/// What a runner is to do when a thread picks it up.
struct errand {
  void (*work)(const errand& self) noexcept;
  void* thread;
  std::uint64_t station_id;
  const void* scope;         // only for prefetching
  const dispatcher* sender;  // stands for the arena that it was sent in; null if unknown
};

/// A task in a scope's task_group that sends the thread which picks it up to look for subtasks.
/// It leaves the group as it starts, so the scope never waits for a runner that has begun.
class runner final : private tbb::detail::d1::task, private tbb::task_group {
 public:
  explicit runner(bridge::context& group) noexcept : task_group(group) {}
  ~runner() noexcept override {}  // NOLINT(modernize-use-equals-default): task_group's may throw

  /// Counts it into the group. spawn() must follow.
  void prepare(const errand& job) noexcept;

  /// Puts it in this thread's deque; or, given an arena, in that arena's queue of critical tasks,
  /// the only one that outsiders can fill without waiting and that isolated waits take from.
  void spawn(tbb::task_arena* arena) noexcept;

  [[nodiscard]] bool is_queued() noexcept;

  /// Removes it if it is still queued, since a task left behind hangs tbb::finalize. Call it in the
  /// runner's arena. It runs nothing else. Returns false if a thread has picked the runner up.
  bool take_back() noexcept;

 private:
  task* execute(tbb::detail::d1::execution_data& data) override;
  task* cancel(tbb::detail::d1::execution_data& data) override { return execute(data); }
  tbb::detail::d1::wait_context& count() noexcept;
  [[nodiscard]] tag isolation() const noexcept;

  errand errand_{};  // written before prepare()'s release store to the count
  std::atomic<const void*> taker_{nullptr};  // the thread that is in take_back(), until it has it
};

/// Whether the arena can have a worker. If not, enqueue() would start one all the same. Here and
/// below, null is this thread's arena.
bool can_enqueue(const tbb::task_arena* arena = nullptr) noexcept;

/// Has a worker of the arena run the errand.
void enqueue(const errand& job, tbb::task_arena* arena = nullptr) noexcept;

/// Ends this thread's membership of TBB, which would make tbb::finalize fail. Outside any task.
void leave_scheduler() noexcept;

}  // namespace taskscope::detail::bridge
