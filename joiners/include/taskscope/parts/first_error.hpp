#pragma once

#include <atomic>
#include <exception>
#include <taskscope/outcome.hpp>

namespace taskscope::parts {

/// The earliest failure that a joiner has heard of. note() may be called from many threads at once.
class first_error {
 public:
  /// Returns whether `ended` is a failure.
  template <subtask_result T>
  bool note(const outcome<T>& ended) noexcept {
    if (ended.state() != subtask_state::failed) return false;
    // Relaxed: the flag only picks the writer. join() orders every hook before result().
    if (!std::atomic_ref(taken_).exchange(true, std::memory_order_relaxed)) error_ = ended.error();
    return true;
  }

  [[nodiscard]] const std::exception_ptr& get() const noexcept { return error_; }

  void rethrow_if_any() const {
    if (error_) std::rethrow_exception(error_);
  }

 private:
  std::exception_ptr error_;
  bool taken_ = false;
};

}  // namespace taskscope::parts
