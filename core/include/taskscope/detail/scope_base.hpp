#pragma once

// A scope without its joiner's type: the door to the compiled engine.

#include <oneapi/tbb/task.h>

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <source_location>
#include <stop_token>
#include <taskscope/detail/subtask_record.hpp>
#include <taskscope/errors.hpp>
#include <taskscope/joiner.hpp>
#include <taskscope/options.hpp>
#include <taskscope/outcome.hpp>
#include <taskscope/time.hpp>
#include <type_traits>
#include <utility>

namespace taskscope::detail {

struct scope_node;

struct joiner_ops {
  bool (*on_fork)(void* joiner, std::size_t index);  // may be null
  bool (*on_complete)(void* joiner, subtask_record& ended);
  bool concurrent;
  bool handles_timeout;
  bool hears_success;
  bool plain;  // concurrent, without on_fork, and hears of no success
};

/// Turns an ended record into an outcome for the joiner, which takes the value if it has a type.
template <joiner J>
bool deliver(void* joiner, subtask_record& ended) {
  using value = joiner_value_t<J>;
  auto& target = *static_cast<J*>(joiner);
  const verdict state = ended.state.load(std::memory_order_relaxed);
  if (state != verdict::succeeded) [[unlikely]] {
    return target.on_complete(state == verdict::failed
                                  ? outcome<value>::failure(ended.index, ended.error)
                                  : outcome<value>(ended.index));
  }
  if constexpr (std::is_void_v<value>) {
    return target.on_complete(outcome<void>::success(ended.index));
  } else {
    const auto destroy = [](value* taken) { std::destroy_at(taken); };
    const std::unique_ptr<value, decltype(destroy)> taken(
        std::addressof(static_cast<result_record<value>&>(ended).value));
    return target.on_complete(outcome<value>::success(ended.index, std::move(*taken)));
  }
}

template <joiner J>
inline constexpr joiner_ops ops_of = [] {
  constexpr bool skips_success = ignores_success<J> && std::is_void_v<joiner_value_t<J>>;
  joiner_ops made{
      nullptr,           deliver<J>,     concurrent_joiner<J>,
      has_on_timeout<J>, !skips_success, concurrent_joiner<J> && !has_on_fork<J> && skips_success};
  if constexpr (has_on_fork<J>) {
    made.on_fork = [](void* joiner, std::size_t index) {
      return static_cast<J*>(joiner)->on_fork(index);
    };
  }
  return made;
}();

/// The caller's TBB group, which the engine needs to tell one task from another. The caller asks
/// for it, as it has saved its registers already and the quickest way of opening then need not.
using caller_group = decltype(tbb::task::current_context());

/// Both take over a new record, and free it if they throw. The second is for one with inputs.
void fork_subtask(scope_node& scope, subtask_record& record);
void fork_dependent(scope_node& scope, subtask_record& record, dependencies& inputs);

class scope_base {
 public:
  scope_base(void* joiner, const joiner_ops& ops, call_site site)
      : scope_base(joiner, ops, site.location, site.form, tbb::task::current_context()) {}
  scope_base(void* joiner, const joiner_ops& ops, options& settings, call_site site);
  scope_base(const scope_base&) = delete;
  scope_base& operator=(const scope_base&) = delete;
  ~scope_base() noexcept(false);

  /// Takes over a new record, and frees it if it throws. Returns the scope's thread.
  template <std::derived_from<subtask_record> Job>
  [[nodiscard]] thread_state* fork(Job& record) {
    thread_state* const home = home_;  // now, as another forker may outlast the scope
    if constexpr (Job::has_dependencies) {
      fork_dependent(*node_, record, Job::inputs(record));
    } else {
      fork_subtask(*node_, record);
    }
    return home;
  }

  [[noreturn]] void reject_null_function() const;

  /// Returns whether the joiner's on_timeout() is due, and not its result().
  [[nodiscard]] bool join();

  /// Throws the failed_error for `cause`.
  [[noreturn]] void fail(const std::exception_ptr& cause);

  /// Throws the cause of `error`, which join() threw, and gives its other errors to the observers.
  [[noreturn]] void unwrap(const failed_error& error) const;

  void shorten_deadline(any_time_point deadline);
  void cancel() noexcept;
  [[nodiscard]] bool is_cancelled() const noexcept;
  [[nodiscard]] std::stop_token stop_token();
  void close();

 private:
  scope_base(void* joiner, const joiner_ops& ops, std::source_location location, const char* form,
             caller_group group);
  void open_in_general(void* joiner, const joiner_ops& ops, call_site site, options* settings,
                       caller_group group, std::uintptr_t stack);

  scope_node* node_;
  thread_state* home_;  // the thread that opened it
};

}  // namespace taskscope::detail
