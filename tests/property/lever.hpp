#pragma once

// The places where a cancellation can begin, and a thread outside the tree that begins some.

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "ledger.hpp"

namespace property {

/// Cancels one scope, subtask, within() call or TBB group.
class lever : public ledger::entry {
 public:
  /// Says how to cancel, and does so if it has been pulled already.
  void connect(std::function<void()> cancel);
  /// For when the target is about to go. It waits for a pull that is under way.
  void disconnect();
  void pull();

  /// Whether there is an excuse for a cancellation here or further out.
  [[nodiscard]] bool is_excused() const;

  const lever* outer = nullptr;
  lever* next_in_reach = nullptr;  // the next one out whose pull is sure to arrive here
  tally excuses;                   // raised before anything that may cancel the target
  tally pulls;                     // raised before each pull

 private:
  std::mutex mutex_;
  std::function<void()> cancel_;
};

/// Pulls levers from a thread of its own.
class remote_hand {
 public:
  void pull_soon(lever& target);
  void wait_until_idle();

 private:
  void run(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<lever*> waiting_;  // the first stays here while it is being pulled
  std::jthread thread_{[this](const std::stop_token& stop) { run(stop); }};
};

}  // namespace property
