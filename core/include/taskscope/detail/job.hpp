#pragma once

// The typed half of a subtask record. Everything here is instantiated once for each callable.

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <stop_token>
#include <taskscope/after.hpp>
#include <taskscope/detail/subtask_record.hpp>
#include <taskscope/this_task.hpp>
#include <type_traits>
#include <utility>

namespace taskscope::detail {

// A callable runs once, so it is called as an rvalue if it can be, as std::thread does.
template <class F, class... Arguments>
using callee = std::conditional_t<std::invocable<F, Arguments...>, F&&, F&>;

template <class F, class... Arguments>
concept takes = std::invocable<callee<F, Arguments...>, Arguments...>;

template <class F, class... Arguments>
concept forkable_with = takes<F, Arguments...> || takes<F, std::stop_token, Arguments...>;

template <class F, class... Arguments>
  requires forkable_with<F, const Arguments&...>
decltype(auto) call_subtask(F& fn, const Arguments&... arguments) {
  // One that could do either gets the token, as from std::jthread, unless it has values to take.
  if constexpr (takes<F, const Arguments&...> &&
                (sizeof...(Arguments) != 0 || !takes<F, std::stop_token>)) {
    return std::invoke(static_cast<callee<F, const Arguments&...>>(fn), arguments...);
  } else {
    return std::invoke(static_cast<callee<F, std::stop_token, const Arguments&...>>(fn),
                       this_task::stop_token(), arguments...);
  }
}

template <class... Types>
struct type_list {};

/// The types among Results that are not void, after those in Passed.
template <class Passed, class... Results>
struct passed_values {
  using type = Passed;
};

template <class... Passed, class First, class... Rest>
struct passed_values<type_list<Passed...>, First, Rest...>
    : passed_values<std::conditional_t<std::is_void_v<First>, type_list<Passed...>,
                                       type_list<Passed..., First>>,
                    Rest...> {};

/// A callable that takes its arguments from the subtasks that it comes after.
template <class F, class Predecessors, class Passed>
class dependent;

template <class F, class Edges, class... Results, class... Passed>
class dependent<F, predecessors<Edges, Results...>, type_list<Passed...>> : public dependencies {
 public:
  static constexpr bool callable = forkable_with<F, const Passed&...>;

  template <class Source>
  dependent(Edges&& sources, Source&& fn)
      : edges_(std::move(sources)), fn_(std::forward<Source>(fn)) {
    edges = edges_;
  }
  ~dependent() { release(); }

  // A result that refers to an argument is copied before the arguments are released.
  decltype(auto) operator()() { return call(std::index_sequence_for<Passed...>{}); }

 private:
  // For each passed value, the position of its edge.
  static constexpr auto positions = [] {
    constexpr std::array<bool, sizeof...(Results)> passes{!std::is_void_v<Results>...};
    std::array<std::size_t, sizeof...(Passed)> found{};
    for (std::size_t from = 0, to = 0; to != found.size(); ++from) {
      if (passes[from]) found[to++] = from;
    }
    return found;
  }();

  template <std::size_t... Index>
  decltype(auto) call(std::index_sequence<Index...> /*unused*/) {
    return call_subtask(
        fn_, static_cast<const result_record<Passed>*>(edges_[positions[Index]].source)->value...);
  }

  Edges edges_;
  F fn_;
};

template <class F, class Edges, class... Results>
using dependent_for = dependent<F, predecessors<Edges, Results...>,
                                typename passed_values<type_list<>, Results...>::type>;

/// A record that calls an F and stores a T. `Keeps` is false if the joiner will take the T.
template <class F, subtask_result T, bool Keeps>
class job : public result_record<T> {
 public:
  template <class... Arguments>
  static job& make(Arguments&&... arguments) {
    void* memory = pooled() ? allocate_pooled(class_of_size(sizeof(job)))
                            : allocate_unpooled(sizeof(job), alignof(job));
    try {
      return *::new (memory) job(std::in_place, std::forward<Arguments>(arguments)...);
    } catch (...) {
      deallocate_record(memory, operations);
      throw;
    }
  }

  ~job() {}  // NOLINT(modernize-use-equals-default): the engine ends `fn_`

  static constexpr bool has_dependencies = std::derived_from<F, dependencies>;

  static dependencies& inputs(subtask_record& record) noexcept
    requires has_dependencies
  {
    return of(record).fn_;
  }

 private:
  template <class... Arguments>
  explicit job(std::in_place_t /*unused*/, Arguments&&... arguments)
      : result_record<T>(operations, first_marks()), fn_(std::forward<Arguments>(arguments)...) {}

  static constexpr bool pooled() {
    return sizeof(job) <= largest_pooled && alignof(job) <= pool_alignment;
  }

  static constexpr std::uint8_t first_marks() {
    constexpr bool bare = pooled() && (!Keeps || std::is_trivially_destructible_v<storable<T>>);
    constexpr std::size_t size_class = bare ? class_of_size(sizeof(job)) : 0;
    return size_class * subtask_record::bare_step +
           (has_dependencies ? subtask_record::has_inputs : 0);
  }

  static job& of(subtask_record& record) noexcept { return static_cast<job&>(record); }

  static T produce(F& fn) { return call_subtask(fn); }

  static void invoke(subtask_record& record) {
    if constexpr (std::is_void_v<T>) {
      produce(of(record).fn_);
    } else {
      ::new (static_cast<void*>(std::addressof(of(record).value))) T(produce(of(record).fn_));
    }
  }

  static constexpr subtask_ops make_operations() {
    subtask_ops made{invoke, nullptr, nullptr, nullptr, pooled() ? 0 : alignof(job), Keeps};
    if constexpr (!std::is_trivially_destructible_v<F>) {
      made.destroy_callable = [](subtask_record& record) noexcept { of(record).fn_.~F(); };
    }
    if constexpr (!std::is_trivially_destructible_v<storable<T>>) {
      made.destroy_value = [](subtask_record& record) noexcept { of(record).value.~T(); };
    }
    if constexpr (has_dependencies) made.inputs = inputs;
    return made;
  }

  static const subtask_ops operations;

  union {
    F fn_;
  };
};

template <class F, subtask_result T, bool Keeps>
constinit const subtask_ops job<F, T, Keeps>::operations = make_operations();

}  // namespace taskscope::detail
