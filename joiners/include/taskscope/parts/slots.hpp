#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

namespace taskscope::parts {

/// A place for each fork's result. Places never move, so one thread may add one while others fill
/// theirs: they lie in blocks, each twice the size of the one before.
template <class T>
class slots {
 public:
  slots() = default;
  slots(slots&& other) noexcept
      : size_(std::exchange(other.size_, 0)), blocks_(std::move(other.blocks_)) {}
  slots& operator=(slots&& other) noexcept {
    std::swap(size_, other.size_);
    blocks_.swap(other.blocks_);
    return *this;
  }
  ~slots() = default;

  void add() {
    // Not std::has_single_bit(), which g++ turns into a call.
    if (const std::size_t place = size_ + first_size; (place & (place - 1)) == 0) [[unlikely]] {
      if (!blocks_) blocks_ = std::make_unique<directory>();
      (*blocks_)[block_of(size_)] = std::make_unique<block>(size_ + first_size);
    }
    ++size_;
  }

  std::optional<T>& operator[](std::size_t index) noexcept {
    const std::size_t number = block_of(index);
    return (*blocks_)[number][index + first_size - (first_size << number)];
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  using block = std::optional<T>[];  // NOLINT(*-avoid-c-arrays)
  using directory = std::array<std::unique_ptr<block>, 32>;
  static constexpr std::size_t first_size = 16;

  static std::size_t block_of(std::size_t index) noexcept {
    return static_cast<std::size_t>(std::bit_width(index / first_size + 1)) - 1;
  }

  std::size_t size_ = 0;
  std::unique_ptr<directory> blocks_;
};

}  // namespace taskscope::parts
