// Stands in for the functions of libtbb that the engine calls: one arena, with one pool of tasks.
// tests/assumptions holds the real library to the same behaviour.

#include <oneapi/tbb/global_control.h>

#include <array>
#include <atomic>
#include <bit>

#include "model.hpp"
#include "stand_ins.hpp"
#include "tbb/bridge.hpp"
#include "tbb/outermost_loop.hpp"

namespace {

namespace bridge = taskscope::detail::bridge;
namespace d1 = tbb::detail::d1;

struct running_task {
  bridge::context* group = nullptr;
  bridge::tag isolation = 0;
};

struct member_thread {
  running_task running;
  unsigned spawned = 0;
};

member_thread& this_member() {
  thread_local constinit member_thread* made = nullptr;
  if (made == nullptr) made = new member_thread;
  return *made;
}

struct pooled_task {
  d1::task* task;
  bridge::context* group;
  bridge::tag isolation;
};

constexpr unsigned tasks_per_thread = 8;
std::array<pooled_task, std::size_t{model::most_threads} * tasks_per_thread> pool;
std::atomic<unsigned> waiting_in_pool{0};  // a bit for each

void add_to_pool(const pooled_task& added) {
  unsigned& spawned = this_member().spawned;
  model::require(spawned != tasks_per_thread, "the program spawns too many tasks");
  const unsigned index = model::thread_index() * tasks_per_thread + spawned++;
  pool[index] = added;
  waiting_in_pool.fetch_or(1U << index, std::memory_order_release);
}

const pooled_task* take_from_pool(bridge::tag isolation) {
  for (unsigned left = waiting_in_pool.load(); left != 0; left &= left - 1) {
    const pooled_task& next = pool[static_cast<unsigned>(std::countr_zero(left))];
    const unsigned bit = left & -left;
    if ((isolation == 0 || isolation == next.isolation) &&
        (waiting_in_pool.fetch_and(~bit, std::memory_order_relaxed) & bit) != 0) {
      return &next;
    }
  }
  return nullptr;
}

// Runs `first`, if there is one, and then tasks from the pool until `count` is 0, or `most` have
// run.
void dispatch_loop(const pooled_task* first, const d1::wait_context* count, unsigned most = ~0U) {
  running_task& running = this_member().running;
  const running_task outer = running;
  for (const pooled_task* next = first; most-- != 0; next = nullptr) {
    model::spin_until([&] {
      if (next != nullptr || (count != nullptr && !count->continue_execution())) return true;
      next = take_from_pool(outer.isolation);
      return next != nullptr;
    });
    if (next == nullptr) break;
    running = {next->group, next->isolation};
    d1::execution_data data{next->group};
    if (next->group != nullptr && next->group->is_group_execution_cancelled()) {
      next->task->cancel(data);
    } else {
      next->task->execute(data);
    }
  }
  running = outer;
}

}  // namespace

void stand_in::start_worker() {
  model::start_thread(
      [](void* /*unused*/) -> void* {
        taskscope::detail::outermost_loop::begin();  // as its observer would
        dispatch_loop(nullptr, nullptr);
        return nullptr;
      },
      nullptr);
}

void stand_in::start_thief(std::chrono::nanoseconds tick) {
  model::start_thread(
      [](void* its_tick) -> void* {
        set_tick(*static_cast<std::chrono::nanoseconds*>(its_tick));
        dispatch_loop(nullptr, nullptr, 1);
        return nullptr;
      },
      new auto(tick));
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
namespace tbb::detail::r1 {

void initialize(bridge::context& group) {
  std::construct_at(&group.my_cancellation_requested, 0U);
  std::construct_at(&group.my_may_have_children, std::uint8_t{0});
  group.my_cpu_ctl_env = 0;
}

void destroy(bridge::context& /*group*/) {}
void capture_fp_settings(bridge::context& /*group*/) {}
void reset(bridge::context& group) { group.my_cancellation_requested.store(0); }

bool cancel_group_execution(bridge::context& group) {
  return group.my_cancellation_requested.exchange(1) == 0;
}

bool is_group_execution_cancelled(bridge::context& group) {
  return group.my_cancellation_requested.load(std::memory_order_relaxed) != 0;
}

suspend_point_type* current_suspend_point() {
  return reinterpret_cast<suspend_point_type*>(&this_member());
}

bridge::context* current_context() { return this_member().running.group; }

void spawn(d1::task& task, bridge::context& group) {
  add_to_pool({&task, &group, this_member().running.isolation});
}

void enqueue(d1::task& task, d1::task_arena_base* /*arena*/) { add_to_pool({&task, nullptr, 0}); }

void* allocate(d1::small_object_pool*& owner, std::size_t size) {
  void* const memory = model::allocate(size, d1::task_alignment);
  owner = static_cast<d1::small_object_pool*>(memory);
  return memory;
}

void deallocate(d1::small_object_pool& /*owner*/, void* memory, std::size_t size,
                const d1::execution_data& /*data*/) {
  model::poison(memory, size);
}

void execute_and_wait(d1::task& task, bridge::context& group, d1::wait_context& count,
                      bridge::context& /*waiter*/) {
  const pooled_task first{&task, &group, this_member().running.isolation};
  dispatch_loop(&first, &count);
}

void wait(d1::wait_context& count, bridge::context& /*waiter*/) { dispatch_loop(nullptr, &count); }

void notify_waiters(std::uintptr_t /*count*/) {}

void isolate_within_arena(d1::delegate_base& body, std::intptr_t isolation) {
  bridge::tag& current = this_member().running.isolation;
  const bridge::tag outer = std::exchange(current, static_cast<bridge::tag>(isolation));
  body();
  current = outer;
}

// These two serve a spare thread's private arena, in which nothing is left over.
void execute(d1::task_arena_base& /*arena*/, d1::delegate_base& body) {
  const running_task outer = std::exchange(this_member().running, {});
  body();
  this_member().running = outer;
}

void submit(d1::task& task, bridge::context& group, arena* /*target*/,
            std::uintptr_t /*critical*/) {
  d1::execution_data data{&group};
  task.execute(data);
}

void observe(d1::task_scheduler_observer& /*observer*/, bool /*begins*/) {}
void initialize(d1::task_arena_base& /*arena*/) {}
bool attach(d1::task_arena_base& /*arena*/) { return true; }
void terminate(d1::task_arena_base& /*arena*/) {}
int max_concurrency(const d1::task_arena_base* /*arena*/) { return model::most_threads; }
std::size_t global_control_active_value(int /*parameter*/) { return model::most_threads; }
d1::slot_id execution_slot(const d1::execution_data* /*data*/) { return d1::no_slot; }

}  // namespace tbb::detail::r1
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
