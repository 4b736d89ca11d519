#pragma once

// The plan for one scope and its subtasks, and what became of them.

#include <cstddef>
#include <cstdint>
#include <taskscope/subtask.hpp>
#include <vector>

#include "trial.hpp"

namespace property {

struct scope_record;
struct subtask_record;

/// What every subtask returns.
struct result {
  subtask_record* from;
  counted life;
};

struct subtask_record {
  // The plan, which is complete before the fork.
  scope_record* scope = nullptr;
  surroundings around;
  dice random;
  std::vector<subtask_record*> sources;
  subtask_record* successor = nullptr;  // one that it forks itself
  bool forked_by_sibling = false;
  bool must_fail = false;
  bool withdrawable = false;
  lever withdrawal;

  // Written by whoever forks it. Which handle is used depends on the joiner.
  bool forked = false;
  bool has_handle = false;
  ts::subtask<result> value_handle;
  ts::subtask<void> void_handle;

  // Written by the subtask.
  int runs = 0;
  bool running = false;
  bool returned = false;
  bool whole = false;
  bool saw_cancellation = false;
  error_entry* thrown = nullptr;

  int deliveries = 0;
  tally callables, results;

  [[nodiscard]] ts::subtask_state state() const {
    const ts::subtask_state of_value = value_handle.state();
    return of_value != ts::subtask_state::unavailable ? of_value : void_handle.state();
  }

  void drop_handle() {
    withdrawal.disconnect();
    value_handle = {};
    void_handle = {};
    has_handle = false;
  }
};

enum class joiner_kind : std::uint8_t {
  // These three never cancel.
  await_all,
  collect,
  await_all_or_throw,
  // These two cancel only at a failure.
  await_all_successful,
  consume,
  all_successful,
  any_successful,
  all_until,
  quorum,
  custom,
  custom_concurrent,
  count
};

struct scope_record : ledger::entry {
  void let_go() override {
    for (subtask_record& each : subtasks) each.drop_handle();
  }

  void audit(const ledger& /*book*/) const override {
    for (const subtask_record& each : subtasks) {
      require(!each.callables && !each.results, "every callable and result is destroyed");
    }
  }

  [[nodiscard]] std::size_t forks() const {
    std::size_t count = 0;
    for (const subtask_record& each : subtasks) count += each.forked ? 1 : 0;
    return count;
  }

  joiner_kind joiner{};
  std::vector<subtask_record> subtasks;
  surroundings inside;
  lever cancellation;
  class any_scope* scope = nullptr;
  std::size_t max_concurrency = 0;
  const tbb::task_arena* arena = nullptr;
  std::mutex lock;
  surroundings in_hook;  // of one that runs alone
  bool forks_in_order = true;
  bool ended = false;
  tally running;
};

/// The body of every subtask.
result run_subtask(subtask_record& subtask);

/// Checks a result that the library has handed out.
void check_result(const result& value);

}  // namespace property
