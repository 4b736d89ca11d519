#pragma once

/// @file
/// A subtask for each element of a range.

#include <concepts>
#include <cstddef>
#include <functional>
#include <iterator>
#include <optional>
#include <source_location>
#include <taskscope/callable.hpp>
#include <taskscope/joiners/all_successful.hpp>
#include <taskscope/open.hpp>
#include <taskscope/parts/form.hpp>
#include <type_traits>
#include <utility>

namespace taskscope {

/// std::ranges::input_range, without the time that its header takes to compile.
template <class Range>
concept input_range = requires(Range& range) {
  { std::ranges::begin(range) } -> std::input_iterator;
  std::ranges::end(range);
};

/// The options::max_pending of map() and for_each() when none is given.
inline constexpr std::size_t default_max_pending = 4096;

namespace parts {

template <input_range Range>
using iterator_of = decltype(std::ranges::begin(std::declval<Range&>()));

/// What a subtask passes to the function. An element that outlives its iterator is passed in place;
/// one that a single-pass iterator would overwrite is copied.
template <input_range Range>
using element_of =
    std::conditional_t<std::forward_iterator<iterator_of<Range>> &&
                           !std::is_rvalue_reference_v<std::iter_reference_t<iterator_of<Range>>>,
                       std::iter_reference_t<iterator_of<Range>>,
                       std::iter_value_t<iterator_of<Range>>>;

/// A subtask's element: a reference, or a value of its own.
template <class Element>
struct held {
  Element element;

  template <class F>
  decltype(auto) pass_to(F& fn) {
    if constexpr (std::invocable<F&, Element>) {
      return std::invoke(fn, std::forward<Element>(element));
    } else {
      return std::invoke(fn, element);
    }
  }
};

/// The element of an iterator that may refer into itself, as std::regex_iterator and Boost's
/// counting_iterator do. It keeps a copy of the iterator, and reads that once it has been moved
/// into the subtask. That is still on the forking thread, so a view's function need not be
/// thread-safe.
template <class Element, std::forward_iterator Iterator>
class held_with_iterator {
 public:
  explicit held_with_iterator(const Iterator& position) : position_(position) {}

  // NOLINTNEXTLINE(performance-noexcept-move-constructor)
  held_with_iterator(held_with_iterator&& other)
      : position_(std::move(other.position_)), item_(held<Element>{*position_}) {}

  template <class F>
  decltype(auto) pass_to(F& fn) {
    return item_->pass_to(fn);
  }

 private:
  Iterator position_;
  std::optional<held<Element>> item_;
};

template <class Element, std::input_iterator Iterator>
auto hold(Iterator& position) {
  if constexpr (std::forward_iterator<Iterator> && !std::contiguous_iterator<Iterator> &&
                std::same_as<Element, std::iter_reference_t<Iterator>> &&
                !std::is_arithmetic_v<Element>) {
    return held_with_iterator<Element, Iterator>(position);
  } else {
    return held<Element>{static_cast<Element>(*position)};
  }
}

template <class Range, class F>
using mapped =
    std::decay_t<decltype(std::declval<held<element_of<Range>>&>().pass_to(std::declval<F&>()))>;

/// A scope without a limit is quicker.
template <input_range Range>
bool may_reach_default_limit(Range& range) {
  if constexpr (requires { std::ranges::size(range); }) {
    return static_cast<double>(std::ranges::size(range)) > double{default_max_pending};
  } else {
    return true;
  }
}

template <joiner J, input_range Range, class F>
auto fork_each(J joiner, options&& settings, call_site site, Range& range, F& fn) {
  using element = element_of<Range>;
  static_assert(std::constructible_from<element, std::iter_reference_t<iterator_of<Range>>>,
                "taskscope: the elements of a single-pass range are copied; to move them, pass a "
                "range of rvalues");
  reject_null(fn, site.form);
  if (settings.max_pending == 0 && may_reach_default_limit(range))
    settings.max_pending = default_max_pending;
  scope<J> each(std::move(joiner), std::move(settings), site);
  const auto end = std::ranges::end(range);
  for (auto next = std::ranges::begin(range); next != end && !each.is_cancelled(); ++next) {
    each.fork([&fn, item = hold<element>(next)]() mutable {
      return static_cast<joiner_value_t<J>>(item.pass_to(fn));
    });
  }
  return each.join_or_throw_cause();
}

}  // namespace parts

/// A function that takes the elements of Range.
template <class F, class Range>
concept element_function =
    std::invocable<F&, parts::element_of<Range>> || std::invocable<F&, parts::element_of<Range>&>;

/// Calls `fn` on each element in parallel, in a scope with these options, and returns a vector of
/// the results in order. The first failure cancels the rest, and its exception is thrown as it is.
template <input_range Range, element_function<Range> F>
auto map(options settings, Range&& range, F&& fn,
         std::source_location where = std::source_location::current()) {
  static_assert(!std::is_void_v<parts::mapped<Range, F>>,
                "taskscope: map() expects a function that returns a value; use for_each()");
  return parts::fork_each(all_successful<parts::mapped<Range, F>>{}, std::move(settings),
                          {where, "ts::map"}, range, fn);
}

/// As map(), with default options.
template <input_range Range, element_function<Range> F>
auto map(Range&& range, F&& fn, std::source_location where = std::source_location::current()) {
  return taskscope::map(options{}, range, fn, where);
}

/// Calls `fn` on each element in parallel, in a scope with these options, in bounded memory. The
/// first failure ends the reading and cancels the rest, and its exception is thrown as it is.
template <input_range Range, element_function<Range> F>
void for_each(options settings, Range&& range, F&& fn,
              std::source_location where = std::source_location::current()) {
  parts::fork_each(await_all_successful{}, std::move(settings), {where, "ts::for_each"}, range, fn);
}

/// As for_each(), with default options.
template <input_range Range, element_function<Range> F>
void for_each(Range&& range, F&& fn, std::source_location where = std::source_location::current()) {
  taskscope::for_each(options{}, range, fn, where);
}

}  // namespace taskscope
