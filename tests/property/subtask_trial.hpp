#pragma once

#include "scope_record.hpp"

namespace property {

/// Forks it in its scope, and connects its lever.
void fork(subtask_record& subtask);

/// Checks that the scope's work is over, and that it stays so.
void check_at_rest(scope_record& scope);

/// Checks each subtask's state against what it did. For after join() or close().
void check_verdicts(const scope_record& scope, bool cancelled);

}  // namespace property
