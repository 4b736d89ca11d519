// The owner of a random scope: it plans, forks, leaves in one of several ways, and checks.

#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <stop_token>
#include <taskscope/taskscope.hpp>
#include <utility>

#include "any_scope.hpp"
#include "subtask_trial.hpp"

namespace property {
namespace {

using namespace std::chrono_literals;

class scope_trial {
 public:
  scope_trial(const surroundings& around, dice& random)
      : around_(around), rules_(*around.rules), random_(random) {
    plan_.joiner = static_cast<joiner_kind>(random.below(std::size_t(joiner_kind::count)));
    if (plan_.joiner >= joiner_kind::all_successful) plan_.cancellation.excuses.add();
    if (rules_.cancels && random.one_in(4)) exit_ = static_cast<exit>(random.below(5));
    if (exit_ != exit::join) plan_.cancellation.excuses.add();
    plan_.subtasks = std::vector<subtask_record>(random.one_in(200) ? 100 : random.below(6));
    plan_.inside = around.shared_by(plan_.subtasks.size() + 1).below(plan_.cancellation, true);
    plan_.inside.has_token = true;
    plan_.inside.in_algorithm = false;
    choose_options();
    choose_deadline();
    plan_.in_hook = plan_.inside;  // which hears of no decision of its own scope
    plan_.in_hook.in_reach = around.in_reach;
    choose_doom();
    plan_subtasks();
  }

  void run() {
    seen.scopes.add();
    try {
      with_scope(plan_, ts::options(settings_), random_, [this] { own_scope(); });
      require(exit_ != exit::forget || plan_.forks() == 0, "a missing join() is reported");
    } catch (const ts::state_error& error) {
      require(exit_ == exit::forget, error.what());
    } catch (...) {
      check_at_rest(plan_);
      throw;
    }
    check_at_rest(plan_);
  }

 private:
  enum class exit : std::uint8_t { join, cancel_and_join, close, unwind, forget };

  void choose_options() {
    if (random_.one_in(8)) settings_.name = "a name that is too long for a short string";
    if (random_.one_in(6)) settings_.max_concurrency = plan_.max_concurrency = 1 + random_.below(3);
    if (random_.one_in(6)) settings_.max_pending = 1 + random_.below(3);
    if (random_.one_in(6)) settings_.any_task_may_fork = true;
    if (random_.one_in(4)) settings_.stop = (stop_ = std::stop_source()).get_token();
    if (!rules_.arenas.empty() && random_.one_in(3)) {
      choose_arena();
    } else if (rules_.uses_threads && plan_.subtasks.size() < 6 && random_.one_in(5)) {
      settings_.threads = ts::named_threads("trial");
    }
  }

  // The same one again, or the next. Threads in two full arenas that each waited for a slot in the
  // other would wait for ever, so a branch goes there and back only once.
  void choose_arena() {
    std::size_t& entered = plan_.inside.arenas_entered;
    if (entered == 0 || (entered < 3 && random_.one_in(2))) ++entered;
    if (entered > 1) seen.nested_arenas.add();
    plan_.arena = settings_.arena = &rules_.arenas[(entered - 1) % 2];
  }

  void choose_deadline() {
    if (random_.one_in(16)) settings_.timeout = 24h;
    if (!rules_.waits || !random_.one_in(5)) return;
    plan_.cancellation.excuses.add();
    may_time_out_ = true;
    const std::chrono::microseconds time(random_.below(300));
    const clock::time_point deadline = clock::now() + time;
    switch (random_.below(4)) {
      case 0:
        settings_.reserve = time;
        return;
      case 1:
        until_ = deadline;
        return;
      case 2:
        settings_.timeout = time;
        break;
      default:
        settings_.deadline = deadline;
        plan_.inside.deadline = std::min(plan_.inside.deadline, deadline);
    }
    plan_.inside.doomed = true;
  }

  // Subtasks may sleep for ever if the owner, or their last sibling, is sure to cancel them.
  void choose_doom() {
    if (!rules_.waits || !rules_.arenas.empty() || settings_.max_pending != 0) return;
    if (exit_ != exit::join || until_) {
      plan_.inside.doomed = straight_ = true;
    } else if (plan_.joiner == joiner_kind::await_all_successful && plan_.max_concurrency == 0 &&
               !plan_.subtasks.empty() && random_.one_in(2)) {
      plan_.inside.doomed = straight_ = plan_.subtasks.back().must_fail = true;
    }
  }

  void plan_subtasks() {
    const bool is_graph = random_.one_in(4);
    for (std::size_t index = 0; index != plan_.subtasks.size(); ++index) {
      subtask_record& subtask = plan_.subtasks[index];
      subtask.scope = &plan_;
      subtask.random = random_.split();
      subtask.withdrawable = rules_.cancels && !subtask.must_fail && random_.one_in(3);
      subtask.around = plan_.inside.below(subtask.withdrawal, subtask.withdrawable);
      if (rules_.uses_locks) subtask.around.siblings_lock = &plan_.lock;
      if (index == 0 || subtask.must_fail) continue;
      if (is_graph) {
        for (std::size_t edges = random_.below(4); edges != 0; --edges) {
          subtask.sources.push_back(&plan_.subtasks[random_.below(index)]);
        }
      } else if (settings_.any_task_may_fork && random_.one_in(2)) {
        plan_.subtasks[index - 1].successor = &subtask;
        subtask.forked_by_sibling = true;
        plan_.forks_in_order = false;
      }
    }
    forks_from_algorithm_ = settings_.any_task_may_fork && rules_.uses_algorithms && !is_graph &&
                            !straight_ && random_.one_in(2);
    if (forks_from_algorithm_) plan_.forks_in_order = false;
  }

  void own_scope() {
    // The lever must be off before the scope goes, on every path.
    const std::unique_ptr<lever, decltype([](lever* used) { used->disconnect(); })> connected(
        &plan_.cancellation);
    plan_.cancellation.connect([this] {
      if (!stop_.request_stop()) plan_.scope->cancel();
    });
    fork_all();
    if (!straight_ && random_.one_in(4)) {
      // The owner's own code is outside its scope. Its sum is of no use to anyone.
      absorbing_errors([&] { try_task(around_.shared_by(plan_.subtasks.size() + 1), random_); });
    }
    leave();
  }

  void fork_all() {
    if (forks_from_algorithm_) {
      tbb::parallel_for(std::size_t{0}, plan_.subtasks.size(), [this](std::size_t index) {
        if (!plan_.subtasks[index].forked_by_sibling) fork(plan_.subtasks[index]);
      });
      return;
    }
    for (subtask_record& subtask : plan_.subtasks) {
      if (subtask.forked_by_sibling) continue;
      if (!std::ranges::all_of(subtask.sources, &subtask_record::forked)) continue;
      fork(subtask);
      if (subtask.withdrawable && random_.one_in(4)) subtask.withdrawal.pull();
      if (settings_.max_pending != 0 && plan_.forks_in_order) check_pending();
    }
    for (subtask_record& subtask : plan_.subtasks) {
      const bool droppable = !subtask.forked_by_sibling && !subtask.withdrawable;
      if (droppable && random_.one_in(3)) subtask.drop_handle();
    }
  }

  void check_pending() const {
    const auto pending = std::ranges::count_if(
        plan_.subtasks, [](const subtask_record& each) { return each.callables.count() != 0; });
    require(std::cmp_less_equal(pending, settings_.max_pending),
            "no more subtasks are unfinished than max_pending allows");
  }

  void leave() {
    switch (exit_) {
      case exit::cancel_and_join:
        plan_.scope->cancel();
        require(plan_.scope->is_cancelled(), "cancel() takes effect at once");
        [[fallthrough]];
      case exit::join:
        return join();
      case exit::close:
        plan_.scope->close();
        seen.closes.add();
        return check_ended();
      case exit::unwind:
        return unwind();
      case exit::forget:
        return;
    }
  }

  // An exception that passes a handle stops the scope there.
  void unwind() {
    subtask_record* const first = plan_.subtasks.empty() ? nullptr : &plan_.subtasks.front();
    const bool passes_handle = first != nullptr && first->has_handle && !first->withdrawable;
    try {
      const auto value = passes_handle ? std::move(first->value_handle) : ts::subtask<result>{};
      const auto nothing = passes_handle ? std::move(first->void_handle) : ts::subtask<void>{};
      throw planned_error{&rules_.book.add<error_entry>()};
    } catch (const planned_error&) {
      if (passes_handle) check_at_rest(plan_);
      throw;
    }
  }

  void join() {
    const bool was_cancelled = plan_.scope->is_cancelled();
    const bool late = clock::now() >= plan_.inside.deadline;
    try {
      plan_.scope->join(until_);
      check_no_failure_is_hidden();
      seen.results.add();
    } catch (...) {
      check_ended();
      check_thrown();
      if (random_.one_in(2)) throw;
      account_for(std::current_exception());
    }
    check_ended();
    require(!was_cancelled || plan_.scope->is_cancelled(), "a cancelled scope stays cancelled");
    require(!late || plan_.scope->is_cancelled(), "a deadline counts from the instant it passes");
  }

  void check_ended() {
    check_at_rest(plan_);
    const bool cancelled = plan_.scope->is_cancelled();
    require(!cancelled || plan_.cancellation.is_excused(), "a scope is cancelled only for a cause");
    check_verdicts(plan_, cancelled);
    // The rest stay until the tree has ended, and are dropped by another thread.
    if (random_.one_in(2)) plan_.let_go();
  }

  void check_no_failure_is_hidden() const {
    if (plan_.joiner < joiner_kind::await_all_or_throw) return;
    if (plan_.joiner > joiner_kind::all_successful) return;
    for (const subtask_record& subtask : plan_.subtasks) {
      require(subtask.state() != ts::subtask_state::failed, "a failure makes join() throw");
    }
  }

  void check_thrown() const {
    try {
      throw;
    } catch (const ts::failed_error& failure) {
      check_errors(failure);
      seen.failures.add();
    } catch (const ts::timeout_error&) {
      require(may_time_out_, "only the scope that set a deadline throws timeout_error");
      seen.timeouts.add();
    } catch (const ts::cancelled_error&) {
      require(around_.may_be_cancelled() || stop_.stop_requested(),
              "cancelled_error has a cause outside the scope");
      seen.cancellations.add();
    } catch (...) {
      require(false, "join() throws only failed_error, timeout_error and cancelled_error");
    }
  }

  void check_errors(const ts::failed_error& failure) const {
    const auto errors = failure.errors();
    require(!errors.empty() && errors.front() == failure.cause(), "errors() begins with the cause");
    require(errors.size() == std::min<std::size_t>(failure.error_count(), 64),
            "error_count() counts errors(), up to 64");
    if (failure.error_count() > errors.size()) return;
    std::vector<const error_entry*> listed;
    for (const std::exception_ptr& error : errors) {
      try {
        std::rethrow_exception(error);
      } catch (const planned_error& planned) {
        listed.push_back(planned.entry);
      } catch (const std::exception& other) {
        require(dynamic_cast<const ts::failed_error*>(&other) == nullptr, "errors() is flat");
      }
    }
    for (const subtask_record& subtask : plan_.subtasks) {
      require(subtask.thrown == nullptr || std::ranges::count(listed, subtask.thrown) == 1,
              "errors() holds each subtask's error once");
    }
  }

  const surroundings& around_;
  const tree& rules_;
  dice& random_;
  scope_record& plan_ = rules_.book.add<scope_record>();
  ts::options settings_;
  std::stop_source stop_{std::nostopstate};
  std::optional<clock::time_point> until_;
  exit exit_ = exit::join;
  bool may_time_out_ = false;
  bool straight_ = false;  // sleepers count on the owner to go from its forks right to its exit
  bool forks_from_algorithm_ = false;
};

}  // namespace

void try_scope(const surroundings& around, dice& random) { scope_trial(around, random).run(); }

}  // namespace property
