#pragma once

// Small programs that between them use every feature, for running with a fault at each step.

#include <doctest/doctest.h>

#include <concepts>
#include <exception>
#include <span>
#include <taskscope/errors.hpp>
#include <taskscope/snapshot.hpp>

#include "fragile.hpp"

namespace faults {

struct program {
  const char* name;
  /// Returns whether its answer was right. It lets every unplanned exception out.
  bool (*run)();
};

std::span<const program> programs();

/// Checks that `run` gives the right answer or else throws a `Fault`, bare or as the cause of a
/// failure, and that it leaves nothing behind.
template <class Fault, std::predicate Run>
void check_survives(Run run) {
  try {
    try {
      const bool answer_is_right = run();
      CHECK(answer_is_right);
    } catch (const taskscope::failed_error& failure) {
      failure.rethrow_cause();
    }
  } catch (const Fault&) {  // NOLINT(bugprone-empty-catch): the clear error
  } catch (const std::exception& other) {
    FAIL_CHECK("the fault came out as: ", doctest::String(other.what()));
  }
  CHECK(fragile::alive == 0);
  CHECK(taskscope::snapshot().empty());
}

}  // namespace faults
