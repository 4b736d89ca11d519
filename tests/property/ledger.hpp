#pragma once

// The record of one random tree, which outlives all of its scopes.
//
// Whatever the library must order is a plain field, and the rest is relaxed. So the bookkeeping
// adds no ordering of its own that could hide a race from ThreadSanitizer.

#include <atomic>
#include <concepts>
#include <cstddef>
#include <exception>
#include <source_location>

namespace property {

/// Ends the program, with the promise and the seed, unless `holds`. For any thread.
void require(bool holds, const char* promise,
             std::source_location where = std::source_location::current());

class tally {
 public:
  /// Returns the new count.
  long add(long step = 1) { return count_.fetch_add(step, std::memory_order_relaxed) + step; }
  [[nodiscard]] long count() const { return count_.load(std::memory_order_relaxed); }
  explicit operator bool() const { return count() != 0; }

 private:
  std::atomic<long> count_{0};
};

/// What has happened in all trees so far, to show that the checks were reached.
struct totals {
  tally scopes, subtasks, results, failures, timeouts, cancellations, closes;
  tally woken_sleepers, partial_sums, traced_errors;
  tally busy_hooks, locked_tasks, locking_callbacks, meetings, nested_arenas;
  tally served_requests, refused_requests, expired_in_queue, cancelled_in_queue;
};

inline totals seen;

class ledger {
 public:
  struct entry {
    virtual ~entry() = default;
    /// Drops what it holds of the library's.
    virtual void let_go() {}
    /// Checks what must hold once the tree has ended and every entry has let go.
    virtual void audit(const ledger& /*book*/) const {}
    entry* next = nullptr;
  };

  explicit ledger(bool has_observer) : observed(has_observer) {}
  ledger(const ledger&) = delete;
  /// Audits the entries.
  ~ledger();

  /// For any thread.
  template <std::derived_from<entry> Entry>
  Entry& add() {
    auto* made = new Entry;
    made->next = newest_.exchange(made, std::memory_order_relaxed);
    return *made;
  }

  const bool observed;

 private:
  std::atomic<entry*> newest_{nullptr};
};

/// An exception that a task threw on purpose.
struct error_entry : ledger::entry {
  void audit(const ledger& book) const override;
  tally reports;
};

/// Not a std::exception, since any type must work.
struct planned_error {
  error_entry* entry;
};

/// Notes that `error`, and each error in it, has reached the program or the observer.
void account_for(const std::exception_ptr& error);

/// Calls `fn`, and accounts for what it throws.
template <std::invocable F>
void absorbing_errors(F fn) {
  try {
    fn();
  } catch (...) {
    account_for(std::current_exception());
  }
}

/// Counts its live copies, and notices use after destruction.
class counted {
 public:
  explicit counted(tally& live) : live_(&live) { live.add(); }
  counted(counted&& other) noexcept : counted(other.checked()) {}
  counted& operator=(counted&&) = delete;
  ~counted() {
    require(checked().add(-1) >= 0, "each callable and result is destroyed once");
    live_ = nullptr;
  }

  tally& checked() const {  // NOLINT(modernize-use-nodiscard): also called for the check alone
    require(live_ != nullptr, "no callable or result is used after its destruction");
    return *live_;
  }

 private:
  tally* volatile live_;  // volatile keeps the destructor's store
};

}  // namespace property
