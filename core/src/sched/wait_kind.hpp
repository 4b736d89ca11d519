#pragma once

namespace taskscope::detail {

enum class wait_kind : bool {
  declared,  // a sleep, or a call of blocking()
  internal,  // for subtasks, or for a hook's turn
};

}  // namespace taskscope::detail
