// Random tasks as the requests of a service.

#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <taskscope/service.hpp>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <utility>
#include <vector>

#include "trial.hpp"

namespace property {
namespace {

// Who gets a request's outcome.
enum class receiver : std::uint8_t { done, ticket, nobody };

struct request_record : ledger::entry {
  void audit(const ledger& /*book*/) const override {
    require(!callables && !results, "a request's callables and result are destroyed");
    require(answers.count() == (is_accepted && goes_to != receiver::nobody ? 1 : 0),
            "an accepted request is answered once, and a refused one never");
    require(runs <= (is_accepted ? 1 : 0), "a request runs once at most, and not if refused");
  }

  // `take` returns if the request has succeeded, and otherwise throws its error.
  template <std::invocable Take>
  void check_ending(Take take) {
    answers.add();
    require(!callables, "a request is answered after its function has been destroyed");
    absorbing_errors([&] {
      try {
        take();
      } catch (const ts::timeout_error&) {
        require(has_thrown || clock::now() >= deadline, "a request times out only when it is due");
        if (runs == 0) seen.expired_in_queue.add();
        throw;
      } catch (const ts::cancelled_error&) {
        require(has_thrown || place->pulls, "a request is cancelled only if someone asked");
        if (runs == 0) seen.cancelled_in_queue.add();
        throw;
      } catch (...) {
        require(has_thrown, "a request fails only with what it threw");
        throw;
      }
      require(has_returned_in_time, "only a request that returned before any cancel succeeds");
      seen.served_requests.add();
    });
  }

  lever* place = nullptr;
  receiver goes_to = receiver::nobody;
  clock::time_point deadline = clock::time_point::max();
  bool is_accepted = false;
  int runs = 0;
  bool has_thrown = false;
  bool has_returned_in_time = false;
  tally callables, results, answers;
};

class request_trial {
 public:
  request_trial(const tree& rules, dice& random)
      : rules_(rules),
        random_(random),
        service_({.concurrency = random.below(4),
                  .max_running = random.one_in(2) ? 0 : 1 + random.below(3),
                  .max_queued = random.one_in(4) ? 1 + random.below(3) : 0}) {}

  void submit() {
    auto& record = rules_.book.add<request_record>();
    record.place = &rules_.book.add<lever>();
    record.goes_to = static_cast<receiver>(random_.below(3));
    records_.push_back(&record);
    surroundings inside = surroundings{.rules = &rules_, .budget = 2U << random_.below(7)}.below(
        *record.place, rules_.cancels || rules_.waits);
    inside.has_token = true;

    ts::request_options settings{.priority = static_cast<ts::priority>(random_.below(3))};
    if (rules_.waits && random_.one_in(3)) {
      record.place->excuses.add();
      record.deadline = clock::now() + std::chrono::microseconds(random_.below(600));
      settings.deadline = inside.deadline = record.deadline;
      inside.doomed = true;
    }
    const bool has_token = random_.one_in(2);
    if (has_token) {
      const std::stop_source source;
      settings.stop = source.get_token();
      record.place->connect([source]() mutable { source.request_stop(); });
    }
    try {
      const std::function<void()> cancel = send(std::move(settings), record, inside);
      record.is_accepted = true;
      ++accepted_;
      if (!has_token) record.place->connect(cancel);
    } catch (const ts::rejected_error&) {
      seen.refused_requests.add();
    }
  }

  void disturb() {
    if (random_.one_in(4)) std::this_thread::yield();
    if (!rules_.cancels) return;
    if (random_.one_in(4)) records_[random_.below(records_.size())]->place->pull();
    if (random_.one_in(16)) {
      for (request_record* const record : records_) {
        record->place->excuses.add();
        record->place->pulls.add();
      }
      service_.cancel();
    }
  }

  void finish() {
    if (random_.one_in(2)) service_.drain();
    for (const auto& awaited : tickets_) {
      awaited.ticket.wait();
      awaited.record->check_ending([&] { awaited.ticket.get().checked(); });
    }
    service_.drain();
    const ts::service_stats stats = service_.stats();
    require(stats.queued + stats.running == 0, "a drained service has no request left");
    require(stats.succeeded + stats.failed + stats.timed_out + stats.cancelled == accepted_ &&
                stats.rejected == records_.size() - accepted_,
            "each request is counted once");
    rules_.hand.wait_until_idle();
    // The levers hold tickets, and the last ticket reports an error that nobody took.
    for (request_record* const record : records_) record->place->disconnect();
  }

 private:
  struct kept_ticket {
    ts::ticket<counted> ticket;
    request_record* record;
  };

  // Returns what cancels the request.
  std::function<void()> send(ts::request_options settings, request_record& record,
                             const surroundings& inside) {
    auto body = [&record, inside, own = random_.split(),
                 held = std::make_unique<counted>(record.callables)]() mutable {
      held->checked();
      ++record.runs;
      record.has_thrown = true;
      try_task(inside, own);
      record.has_thrown = false;
      record.has_returned_in_time = !ts::this_task::is_cancelled();
      return counted(record.results);
    };
    if (record.goes_to == receiver::done) {
      const auto done = [&record](const ts::outcome<counted>& ended) {
        record.check_ending([&] { ended.get().checked(); });
      };
      return [ticket = service_.submit(std::move(settings), std::move(body), done)] {
        ticket.cancel();
      };
    }
    const ts::ticket<counted> ticket = service_.submit(std::move(settings), std::move(body));
    if (record.goes_to == receiver::ticket) tickets_.push_back({ticket, &record});
    return [ticket] { ticket.cancel(); };
  }

  const tree& rules_;
  dice& random_;
  ts::service service_;
  std::vector<request_record*> records_;
  std::vector<kept_ticket> tickets_;
  std::size_t accepted_ = 0;
};

}  // namespace

void try_requests(const tree& rules, dice& random) {
  request_trial trial(rules, random);
  // Requests that share arenas could use up the slots that another's lever or lock needs.
  const std::size_t count = rules.arenas.empty() ? 1 + random.below(12) : 1;
  // Each request checks that it does not see this.
  label.with(1, [&] {
    for (std::size_t index = 0; index != count; ++index) {
      trial.submit();
      trial.disturb();
    }
  });
  trial.finish();
}

}  // namespace property
