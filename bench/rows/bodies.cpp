// Subtasks that do real work. A scheduler that saves its overhead by not sharing work loses here.

#include <oneapi/tbb/parallel_for.h>

#include <chrono>

#include "rows/families.hpp"
#include "rows/scramble.hpp"
#include "rows/ways.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr target level_with_raw{0.97};

void add_bodies(catalog& rows, const char* label, seconds length, target goal,
                std::initializer_list<std::size_t> counts) {
  for (const std::size_t count : counts) {
    add_on_each_library(
        rows, "bodies: " + spelled(count) + " of " + label, goal, {count, "subtask"},
        [count, body = busy_for(length)]<class Way>(Way) { Way::each(count, body); });
  }
}

// All the work is in a grandchild, so the owner has to help there to get a share of it.
template <class Way>
void run_lopsided(const auto& small_body, const auto& heavy) {
  Way::both([&] { small_body(0); }, [&] { Way::both([&] { small_body(1); }, heavy); });
}

}  // namespace

void add_body_rows(catalog& rows) {
  add_bodies(rows, "200 ns", 200ns, {1}, {8, 1000});
  add_bodies(rows, "1 µs", 1us, level_with_raw, {2, 8, 1000});
  add_bodies(rows, "10 µs", 10us, level_with_raw, {2, 8, 256});
  add_bodies(rows, "100 µs", 100us, level_with_raw, {2, 32});
  add_bodies(rows, "1 ms", 1ms, level_with_raw, {8});
  add_bodies(rows, "10 ms", 10ms, level_with_raw, {4});

  const auto skewed = [brief = busy_for(200ns), lengthy = busy_for(8us)](std::size_t index) {
    scramble(index) % 10 == 0 ? lengthy(index) : brief(index);
  };
  add_on_each_library(rows, "bodies: 1,000 of 200 ns, a tenth of them 8 µs", level_with_raw,
                      {1000, "subtask"}, [=]<class Way>(Way) { Way::each(1000, skewed); });

  const auto body = busy_for(20us);
  add_on_each_library(rows, "bodies: lopsided nesting", level_with_raw, {}, [=]<class Way>(Way) {
    run_lopsided<Way>(body, [&] { Way::each(256, body); });
  });

  constexpr std::size_t iterations = 512;
  const auto loop = [=](std::size_t /*index*/) {
    tbb::parallel_for(std::size_t{0}, iterations, body);
  };
  add_timed(rows, "bodies: one subtask with a parallel_for", level_with_raw,
            {.reference = [=] { on_one_thread::each(iterations, body); }},
            {{"taskscope", [=] { on_scope::each(1, loop); }},
             {"task_group", [=] { on_task_group::each(1, loop); }}});
  const auto stolen_loop = [=] { loop(0); };
  add_timed(rows, "bodies: a parallel_for in a grandchild", level_with_raw,
            {.reference =
                 [=] {
                   run_lopsided<on_one_thread>(body,
                                               [=] { on_one_thread::each(iterations, body); });
                 }},
            {{"taskscope", [=] { run_lopsided<on_scope>(body, stolen_loop); }},
             {"task_group", [=] { run_lopsided<on_task_group>(body, stolen_loop); }}});
}

}  // namespace bench
