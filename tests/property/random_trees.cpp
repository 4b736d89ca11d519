// Random trees of scopes, one for each seed. TASKSCOPE_SEED sets the first seed, TASKSCOPE_SCOPES
// how many scopes to open, and TASKSCOPE_REPEAT=1 keeps to one seed, to catch a rare schedule.

#include <doctest/doctest.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string>
#include <taskscope/taskscope.hpp>

#include "trial.hpp"

namespace property {
namespace {

using namespace std::chrono_literals;

std::atomic<unsigned long> current_seed;
tally trees;

void print_seed() {
  std::fprintf(stderr, "To run this tree again: TASKSCOPE_SEED=%lu TASKSCOPE_REPEAT=1\n",
               current_seed.load(std::memory_order_relaxed));
}

void print_seed_and_die(int signal) {
  print_seed();  // NOLINT(bugprone-signal-handler): the program is lost anyway
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void watch_for_hang(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  for (long before = -1; !stop.stop_requested();) {
    if (std::exchange(before, trees.count()) == before) {
      print_seed();  // first, in case the snapshot hangs too
      std::fputs(ts::to_text(ts::snapshot()).c_str(), stderr);
      require(false, "every tree ends");
    }
    never.wait_for(lock, stop, 30s, [] { return false; });
  }
}

unsigned long setting(const char* name, unsigned long fallback) {
  const char* const text = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nobody sets any
  return text != nullptr ? std::stoul(text) : fallback;
}

struct auditor final : ts::observer {
  void on_open(const ts::scope_view& /*scope*/) override { open.add(); }
  void on_close(const ts::scope_view& /*scope*/) override { open.add(-1); }
  void on_subtask_start(const ts::scope_view& /*scope*/, std::size_t /*index*/) override {
    running.add();
  }
  void on_subtask_end(const ts::scope_view& /*scope*/, std::size_t /*index*/,
                      ts::subtask_state /*state*/, const std::exception_ptr& /*error*/) override {
    running.add(-1);
  }
  void on_unreported_error(const ts::scope_view& /*scope*/,
                           const std::exception_ptr& error) override {
    account_for(error);
  }

  tally open, running;
};

void try_tree(dice random, remote_hand& hand, std::span<tbb::task_arena> arenas, bool in_service) {
  const bool uses_arenas = random.one_in(16);
  ledger book(random.one_in(3));
  const tree rules{.book = book,
                   .hand = hand,
                   .arenas = arenas.first(uses_arenas ? 2 : 0),
                   .fails = random.one_in(2),
                   .cancels = random.one_in(2),
                   .waits = random.one_in(in_service ? 2 : 6),
                   .uses_threads = random.one_in(24),
                   .uses_algorithms = random.one_in(3),
                   // Threads that wait for a lock would use up the slots that its holder needs.
                   .uses_locks = !uses_arenas && random.one_in(4),
                   .yields = in_service};
  const auto events = std::make_shared<auditor>();
  const ts::observation installed = book.observed ? ts::observe(events) : ts::observation();
  if (in_service) {
    try_requests(rules, random);
  } else {
    absorbing_errors([&] { try_task({.rules = &rules, .budget = 4U << random.below(9)}, random); });
  }
  hand.wait_until_idle();
  require(!events->open && !events->running, "an observer hears the end of all that it saw begin");
  if (random.one_in(16)) require(ts::snapshot().empty(), "no scope is left open");
}

// Returns whether it has tried more than one seed.
bool try_trees(bool in_service) {
  const unsigned long first_seed = setting("TASKSCOPE_SEED", 1);
  const unsigned long step = setting("TASKSCOPE_REPEAT", 0) != 0 ? 0 : 1;
  const auto scopes = static_cast<long>(setting("TASKSCOPE_SCOPES", 20'000)) / (in_service ? 4 : 1);
  const long scopes_before = seen.scopes.count();
  const long subtasks_before = seen.subtasks.count();
  const long trees_before = trees.count();
  for (const int signal : {SIGABRT, SIGSEGV}) std::signal(signal, print_seed_and_die);
  const std::jthread watchdog(watch_for_hang);
  remote_hand hand;
  std::array arenas{tbb::task_arena(3), tbb::task_arena(2)};

  for (unsigned long seed = first_seed; seen.scopes.count() - scopes_before < scopes;
       seed += step) {
    current_seed.store(seed, std::memory_order_relaxed);
    try_tree(dice(seed), hand, arenas, in_service);
    trees.add();
  }

  std::printf("%ld scopes and %ld subtasks in %ld trees, from seed %lu\n",
              seen.scopes.count() - scopes_before, seen.subtasks.count() - subtasks_before,
              trees.count() - trees_before, first_seed);
  return step != 0;
}

TEST_CASE("random trees of scopes lose no subtask, result, error or cancellation") {
  if (!try_trees(false)) return;
  CHECK(seen.results.count() > 0);
  CHECK(seen.failures.count() > 0);
  CHECK(seen.timeouts.count() > 0);
  CHECK(seen.cancellations.count() > 0);
  CHECK(seen.closes.count() > 0);
  CHECK(seen.woken_sleepers.count() > 0);
  CHECK(seen.partial_sums.count() > 0);
  CHECK(seen.traced_errors.count() > 0);
  CHECK(seen.busy_hooks.count() > 0);
  CHECK(seen.locked_tasks.count() > 0);
  CHECK(seen.locking_callbacks.count() > 0);
  CHECK(seen.meetings.count() > 0);
  CHECK(seen.nested_arenas.count() > 0);
}

TEST_CASE("random trees as the requests of a service each end, and are answered once") {
  if (!try_trees(true)) return;
  CHECK(seen.served_requests.count() > 0);
  CHECK(seen.refused_requests.count() > 0);
  CHECK(seen.expired_in_queue.count() > 0);
  CHECK(seen.cancelled_in_queue.count() > 0);
}

}  // namespace
}  // namespace property

// Every sanitizer ends a report with this call.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __sanitizer_report_error_summary(const char* summary) {
  std::fprintf(stderr, "%s\n", summary);
  property::print_seed();
}
