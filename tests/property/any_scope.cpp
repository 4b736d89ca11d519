#include "any_scope.hpp"

#include <algorithm>
#include <array>
#include <stop_token>
#include <taskscope/taskscope.hpp>
#include <type_traits>
#include <utility>

namespace property {
namespace {

struct small_callable {
  explicit small_callable(subtask_record& target) : subtask(&target), life(target.callables) {}

  result operator()() const {
    life.checked();
    return run_subtask(*subtask);
  }

  result operator()(const result& first, const result& last) const {
    require(first.from == subtask->sources.front() && last.from == subtask->sources.back(),
            "an edge passes its source's result");
    check_result(first);
    check_result(last);
    return (*this)();
  }

  subtask_record* subtask;
  counted life;
};

// Too large and too strictly aligned for the pools.
struct alignas(256) large_callable {
  result operator()(const std::stop_token& token) const {
    require(reinterpret_cast<std::uintptr_t>(this) % 256 == 0, "a callable keeps its alignment");
    require(!token.stop_requested() || ts::this_task::is_cancelled(), "a token follows its task");
    return inner();
  }

  small_callable inner;
  std::array<char, 2000> ballast{};
};

void take_delivery(const result& value) {
  check_result(value);
  require(++value.from->deliveries == 1, "a result is delivered once");
}

// Checks the rules for hooks. At one random index it cancels, throws, runs a TBB algorithm,
// or does whatever a task does, which includes waiting.
template <bool Concurrent>
class custom_joiner {
 public:
  using value_type = property::result;
  static constexpr bool concurrent = Concurrent;

  custom_joiner(scope_record& plan, dice& random)
      : plan_(&plan),
        told_(plan.subtasks.size()),
        turning_point_(random.below(2 * told_.size() + 1)),
        trick_(static_cast<trick>(random.below(6))),
        random_(random.split()) {}

  bool on_fork(std::size_t index) {
    enter_hook();
    require(index == forks_, "on_fork hears of every fork, in order");
    if (plays(trick::refuse_fork, index) && !std::exchange(refused_, true)) fail();
    ++forks_;
    return plays(trick::cancel_at_fork, index);
  }

  bool on_complete(ts::outcome<value_type> ended) {
    enter_hook();
    require(!std::exchange(told_.at(ended.index()), ended.state()), "a joiner is told once");
    if (ended.state() == ts::subtask_state::success) take_delivery(ended.get());
    if (plays(trick::fail, ended.index())) fail();
    if (plays(trick::sum, ended.index()) && !Concurrent) {
      require(sum_in_parallel(), "the scope's cancellation does not cut a hook short");
    }
    if (plays(trick::work, ended.index()) && !Concurrent) {
      seen.busy_hooks.add();
      absorbing_errors([&] { try_task(plan_->in_hook, random_); });
    }
    return plays(trick::cancel, ended.index());
  }

  void result() const {
    require(forks_ == plan_->forks(), "on_fork hears of every fork");
    if (!plan_->forks_in_order || refused_) return;
    for (std::size_t index = 0; index != forks_; ++index) {
      const subtask_record& subtask = plan_->subtasks[index];
      require(!subtask.has_handle ||
                  subtask.state() == told_[index].value_or(ts::subtask_state::unavailable),
              "a handle's state is what the joiner was told");
    }
  }

  void on_timeout() const { result(); }

 private:
  enum class trick : std::uint8_t { refuse_fork, cancel_at_fork, fail, sum, work, cancel };

  [[nodiscard]] bool plays(trick kind, std::size_t index) const {
    return trick_ == kind && index == turning_point_;
  }

  void enter_hook() {
    if constexpr (!Concurrent) ++hooks_;
    const std::size_t* const bound = label.get_if();
    require((bound != nullptr ? *bound : 0) == plan_->inside.label,
            "a hook sees the scoped values of open()");
  }

  [[noreturn]] void fail() const {
    throw planned_error{&plan_->inside.rules->book.add<error_entry>()};
  }

  scope_record* plan_;
  std::vector<std::optional<ts::subtask_state>> told_;
  std::size_t turning_point_;
  trick trick_;
  dice random_;
  std::size_t forks_ = 0;
  std::size_t hooks_ = 0;  // for ThreadSanitizer, which objects if two hooks overlap
  bool refused_ = false;
};

void check_joined(const scope_record& /*plan*/, const result& winner) { take_delivery(winner); }

std::size_t majority_of(const scope_record& plan) { return plan.subtasks.size() / 2 + 1; }

void check_joined(const scope_record& plan, const std::vector<result>& values) {
  const bool is_quorum = plan.joiner == joiner_kind::quorum;
  require(values.size() == (is_quorum ? majority_of(plan) : plan.forks()), "no value is missing");
  std::ranges::for_each(values, take_delivery);
  require(is_quorum || !plan.forks_in_order || std::ranges::is_sorted(values, {}, &result::from),
          "values come in fork order");
}

void check_joined(const scope_record& plan, const std::vector<ts::outcome<result>>& outcomes) {
  require(outcomes.size() == plan.forks(), "every fork has an outcome");
  for (std::size_t index = 0; index != outcomes.size(); ++index) {
    const ts::outcome<result>& ended = outcomes[index];
    if (ended.state() == ts::subtask_state::success) take_delivery(ended.get());
    const subtask_record& subtask = plan.subtasks[index];
    require(ended.index() == index &&
                (!plan.forks_in_order || !subtask.has_handle || subtask.state() == ended.state()),
            "outcomes come in fork order, and agree with the handles");
  }
}

template <ts::joiner J>
class scope_with final : public any_scope {
 public:
  scope_with(scope_record& plan, J joiner, ts::options&& settings)
      : plan_(plan), scope_(std::move(joiner), std::move(settings)) {}

  void fork(subtask_record& subtask) override {
    handle_of(subtask) = start(subtask);
    subtask.forked = subtask.has_handle = true;
  }

  void join(std::optional<clock::time_point> until) override {
    const auto joined = [&] { return until ? scope_.join_until(*until) : scope_.join(); };
    if constexpr (std::is_void_v<typename ts::scope<J>::result_type>) {
      joined();
    } else {
      check_joined(plan_, joined());
    }
  }

  void cancel() override { scope_.cancel(); }
  void close() override { scope_.close(); }
  [[nodiscard]] bool is_cancelled() const override { return scope_.is_cancelled(); }

 private:
  static constexpr bool keeps_values = std::is_void_v<ts::joiner_value_t<J>>;

  static auto& handle_of(subtask_record& subtask) {
    if constexpr (keeps_values) {
      return subtask.value_handle;
    } else {
      return subtask.void_handle;
    }
  }

  auto start(subtask_record& subtask) {
    const std::vector<subtask_record*>& sources = subtask.sources;
    if (sources.empty()) {
      return subtask.random.one_in(8) ? scope_.fork(large_callable{small_callable(subtask)})
                                      : scope_.fork(small_callable(subtask));
    }
    if (sources.size() <= 2) {
      return scope_.fork(ts::after(handle_of(*sources.front()), handle_of(*sources.back())),
                         small_callable(subtask));
    }
    const std::array handles{&handle_of(*sources[0]), &handle_of(*sources[1]),
                             &handle_of(*sources[2])};
    return scope_.fork(ts::after(handles), small_callable(subtask));
  }

  scope_record& plan_;
  ts::scope<J> scope_;
};

}  // namespace

void with_scope(scope_record& plan, ts::options settings, dice& random,
                const std::function<void()>& owner) {
  const auto open = [&]<class J>(J joiner) {
    scope_with<J> scope(plan, std::move(joiner), std::move(settings));
    plan.scope = &scope;
    owner();
  };
  switch (plan.joiner) {
    case joiner_kind::await_all:
      return open(ts::await_all{});
    case joiner_kind::collect:
      return open(ts::collect<result>{});
    case joiner_kind::await_all_or_throw:
      return open(ts::await_all_or_throw{});
    case joiner_kind::await_all_successful:
      return open(ts::await_all_successful{});
    case joiner_kind::consume:
      return open(ts::consume<result>(take_delivery));
    case joiner_kind::all_successful:
      return open(ts::all_successful<result>{});
    case joiner_kind::any_successful:
      return open(ts::any_successful<result>{});
    case joiner_kind::all_until:
      return open(ts::all_until<result>(
          [last = random.below(4)](const auto& ended) { return ended.index() == last; }));
    case joiner_kind::quorum:
      return open(ts::quorum<result>(majority_of(plan), plan.subtasks.size() + 1));
    case joiner_kind::custom:
      return open(custom_joiner<false>(plan, random));
    default:
      return open(custom_joiner<true>(plan, random));
  }
}

}  // namespace property
