// A subtask's life, and what must be true of it once its scope has ended.

#include "subtask_trial.hpp"

#include <algorithm>
#include <taskscope/taskscope.hpp>

#include "any_scope.hpp"

namespace property {
namespace {

// Holds the subtask's place among the running ones, however it ends.
class presence {
 public:
  explicit presence(subtask_record& subtask) : subtask_(subtask) {
    scope_record& scope = *subtask.scope;
    require(!scope.ended, "nothing runs after join");
    require(++subtask.runs == 1, "a subtask runs at most once");
    subtask.running = true;
    const auto running = static_cast<std::size_t>(scope.running.add());
    require(scope.max_concurrency == 0 || running <= scope.max_concurrency,
            "no more subtasks run than max_concurrency allows");
  }
  presence(const presence&) = delete;

  ~presence() {
    scope_record& scope = *subtask_.scope;
    if (!subtask_.returned && scope.joiner >= joiner_kind::await_all_successful) {
      scope.cancellation.excuses.add();
    }
    subtask_.saw_cancellation = ts::this_task::is_cancelled();
    subtask_.running = false;
    scope.running.add(-1);
  }

 private:
  subtask_record& subtask_;
};

bool has_whole_result(const subtask_record* subtask) {
  return subtask->returned && subtask->whole && !subtask->saw_cancellation;
}

// Whether nothing but its scope's cancellation could have kept it from a verdict of its own.
bool is_undisturbed(const subtask_record& subtask) {
  return subtask.forked && !subtask.withdrawal.pulls &&
         std::ranges::all_of(subtask.sources, [](const subtask_record* source) {
           return source->returned && !source->withdrawal.pulls;
         });
}

void check_handle(const subtask_record& subtask) {
  const ts::subtask_state state = subtask.state();
  if (state == ts::subtask_state::success) {
    require(has_whole_result(&subtask), "a success is whole, and came before any cancellation");
  } else if (state == ts::subtask_state::failed) {
    require(subtask.runs == 1 && !subtask.returned && !subtask.saw_cancellation,
            "a failure threw, before any cancellation");
    require(subtask.value_handle.error() || subtask.void_handle.error(), "a failure has an error");
  }
  if (subtask.value_handle.state() == ts::subtask_state::success) {
    require(subtask.value_handle.get().from == &subtask, "a handle holds its own subtask's result");
    check_result(subtask.value_handle.get());
  }
}

}  // namespace

void fork(subtask_record& subtask) {
  // A joiner may refuse the fork.
  absorbing_errors([&] { subtask.scope->scope->fork(subtask); });
  if (!subtask.withdrawable) return;
  subtask.withdrawal.connect([&subtask] {
    subtask.value_handle.cancel();
    subtask.void_handle.cancel();
  });
}

result run_subtask(subtask_record& subtask) {
  const presence here(subtask);
  const tree& rules = *subtask.around.rules;
  seen.subtasks.add();
  require(std::ranges::all_of(subtask.sources, has_whole_result),
          "a subtask starts only once its sources have succeeded");
  require(subtask.scope->arena == nullptr ||
              tbb::this_task_arena::max_concurrency() == subtask.scope->arena->max_concurrency(),
          "a subtask runs in its scope's arena");
  if (subtask.successor != nullptr) fork(*subtask.successor);
  try {
    if (subtask.must_fail) throw planned_error{&rules.book.add<error_entry>()};
    subtask.whole = try_task(subtask.around, subtask.random);
  } catch (const planned_error& error) {
    subtask.thrown = error.entry;
    throw;
  }
  subtask.returned = true;
  return {&subtask, counted(subtask.results)};
}

void check_result(const result& value) {
  value.life.checked();
  require(has_whole_result(value.from), "no partial or late result is delivered");
}

void check_at_rest(scope_record& scope) {
  scope.ended = true;
  for (const subtask_record& subtask : scope.subtasks) {
    require(!subtask.running, "no subtask is running once its scope has ended");
    require(!subtask.callables, "every callable is destroyed before its scope ends");
  }
}

void check_verdicts(const scope_record& scope, bool cancelled) {
  for (const subtask_record& subtask : scope.subtasks) {
    check_handle(subtask);
    if (cancelled || !is_undisturbed(subtask)) continue;
    require(subtask.runs == 1, "a subtask that nobody cancels runs");
    require(!subtask.has_handle || subtask.state() != ts::subtask_state::unavailable,
            "a subtask that nobody cancels succeeds or fails");
    require(subtask.deliveries == 1 || !subtask.returned || scope.joiner != joiner_kind::consume,
            "a consumer gets every value");
  }
}

}  // namespace property
