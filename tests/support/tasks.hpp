#pragma once

// Stock subtasks, and things that record what happened to them.

#include <atomic>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "errors.hpp"
#include "skipping.hpp"
#include "waiting.hpp"

namespace support {

inline auto returning(int value) {
  return [value] { return value; };
}

inline auto throwing(const char* message) {
  return [message]() -> int { throw planted_error(message); };
}

inline auto counting(std::atomic<int>& runs) {
  return [&runs] { return ++runs; };
}

inline auto returning_after(const gate& start, int value) {
  return [&start, value] {
    start.wait();
    return value;
  };
}

/// Says that it has started, outlasts the cancellation, and then throws or, without a message,
/// returns as if nothing had happened.
inline auto outlasting(gate& started, const char* message = nullptr) {
  return [&started, message] {
    started.arrive();
    wait_for_cancellation();
    if (message != nullptr) throw planted_error(message);
    return 1;
  };
}

/// Alive for as long as a copy of its token is: shows when a callable or a result is destroyed.
class lifetime {
 public:
  [[nodiscard]] std::shared_ptr<int> token() {
    ++alive_;
    return {nullptr, [this](int* /*unused*/) { --alive_; }};
  }
  [[nodiscard]] int alive() const { return alive_; }

 private:
  std::atomic<int> alive_ = 0;
};

/// Words from many threads, in order of arrival.
class journal {
 public:
  void note(const std::string& word) {
    const std::lock_guard lock(mutex_);
    if (!text_.empty()) text_ += ' ';
    text_ += word;
  }
  [[nodiscard]] auto noting(const char* word) {
    return [this, word] { note(word); };
  }
  [[nodiscard]] std::string text() const {
    const std::lock_guard lock(mutex_);
    return text_;
  }

 private:
  mutable std::mutex mutex_;
  std::string text_;
};

/// The most tasks that were ever between enter() and leave() at once.
class crowd {
 public:
  void enter() {
    const int now = ++inside_;
    int seen = peak_;
    while (seen < now && !peak_.compare_exchange_weak(seen, now)) {
    }
  }
  void leave() { --inside_; }
  [[nodiscard]] int peak() const { return peak_; }

 private:
  std::atomic<int> inside_ = 0;
  std::atomic<int> peak_ = 0;
};

/// Move-only, and without a default constructor.
struct ticket {
  explicit ticket(int value) : number(std::make_unique<int>(value)) {}
  std::unique_ptr<int> number;
};

inline auto issuing(int number) {
  return [number] { return ticket(number); };
}

/// Shaped like std::expected: a negative number is an error.
struct reply {
  int code;
  [[nodiscard]] bool has_value() const { return code >= 0; }
  [[nodiscard]] int error() const { return code; }
};

inline auto replying(int code) {
  return [code] { return reply{code}; };
}

}  // namespace support
