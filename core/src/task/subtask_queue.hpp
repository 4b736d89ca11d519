#pragma once

#include <cstddef>
#include <taskscope/detail/subtask_record.hpp>

namespace taskscope::detail {

/// Subtasks that have not started, in the order of their turns, linked through their records.
class subtask_queue {
 public:
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] subtask_record& front() const noexcept { return *first_; }

  void push_back(subtask_record& record) noexcept {
    (size_++ == 0 ? first_ : last_->next) = &record;
    last_ = &record;
  }

  void push_front(subtask_record& record) noexcept {
    record.next = first_;
    first_ = &record;
    if (size_++ == 0) last_ = &record;
  }

  /// The queue must not be empty.
  subtask_record& pop_front() noexcept {
    subtask_record& record = *first_;
    first_ = record.next;
    --size_;
    return record;
  }

  /// Removes the last `count` records, which must be at least one, and returns them.
  subtask_queue split_back(std::size_t count) noexcept {
    subtask_queue back = *this;
    size_ -= count;
    for (std::size_t kept = 0; kept != size_; ++kept) last_ = &back.pop_front();
    return back;
  }

 private:
  // Both mean nothing while the size is 0, and neither does the last record's link.
  subtask_record* first_ = nullptr;
  subtask_record* last_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace taskscope::detail
