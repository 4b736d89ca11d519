#pragma once

#include <utility>

#include "model.hpp"

/// A subtask's result. The count is plain, so a use that is not ordered before its end is a race.
class counted_result {
 public:
  explicit counted_result(int& alive) : alive_(&alive) { ++alive; }
  counted_result(const counted_result&) = delete;
  ~counted_result() {
    use();
    --*alive_;
  }

  void use() const { model::require(*alive_ == 1, "a result was used after its end"); }

 private:
  int* alive_;
};
