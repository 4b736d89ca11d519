#pragma once

// A value, and a callable that returns it, whose copies and moves can be made to throw.

#include <atomic>
#include <exception>

namespace faults {

struct broken_copy : std::exception {};

class fragile {
 public:
  /// How many objects there are.
  static inline std::atomic<long> alive{0};
  /// The copy or move that counts this down from 0 throws.
  static inline std::atomic<long> copies_left{-1};

  explicit fragile(int number) : number_(number) { alive.fetch_add(1, std::memory_order_relaxed); }

  // It serves for moves too.
  fragile(const fragile& other) : fragile(other.survive_copy()) {}

  fragile& operator=(const fragile& other) {  // NOLINT(*-self-assignment,cert-oop54-cpp)
    number_ = other.survive_copy();
    return *this;
  }

  ~fragile() { alive.fetch_sub(1, std::memory_order_relaxed); }

  [[nodiscard]] int number() const { return number_; }

  fragile operator()() const { return *this; }
  fragile operator()(const fragile& input) const { return fragile(number_ + input.number_); }

 private:
  [[nodiscard]] int survive_copy() const {
    if (copies_left.fetch_sub(1, std::memory_order_relaxed) == 0) throw broken_copy();
    return number_;
  }

  int number_;
};

}  // namespace faults
