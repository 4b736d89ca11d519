// map() and for_each().

#include <algorithm>
#include <functional>
#include <iterator>
#include <list>
#include <map>
#include <ranges>
#include <sstream>

#include "prelude.hpp"

namespace contract::ranges {

constexpr auto twice = [](int value) { return 2 * value; };

// A single-pass range without end that reuses one element, as a generator does.
struct generator {
  struct iterator {
    using value_type = int;
    using difference_type = std::ptrdiff_t;
    int& operator*() const { return source->current; }
    iterator& operator++() {
      if (++source->read == source->breaks_at) throw planted_error("unreadable");
      source->current = source->read;
      return *this;
    }
    void operator++(int) { ++*this; }
    generator* source;
  };
  iterator begin() { return {this}; }
  static std::unreachable_sentinel_t end() { return {}; }

  int breaks_at = -1;
  std::atomic<int> read = 0;
  int current = 0;
};

TEST_CASE("map gives a vector in order for any kind of range") {
  const int array[] = {1, 2, 3};
  const std::vector expected{2, 4, 6};
  CHECK(ts::map(array, twice) == expected);
  CHECK(ts::map(std::list{1, 2, 3}, twice) == expected);
  CHECK(ts::map(std::views::iota(1, 4), twice) == expected);
  CHECK(ts::map(std::vector<int>{}, twice).empty());
  CHECK(ts::map(std::map<int, int>{{1, 2}}, &std::pair<const int, int>::second) == std::vector{2});
}

TEST_CASE("map keeps the order of more elements than may be pending") {
  const auto doubled = ts::map(std::views::iota(0, 20'000), twice);
  CHECK(std::ranges::equal(doubled, std::views::iota(0, 20'000) | std::views::transform(twice)));
}

TEST_CASE("elements are passed in place and results may be move-only") {
  std::vector<ticket> tickets;
  tickets.emplace_back(1);
  tickets.emplace_back(2);
  ts::for_each(tickets, [step = ticket(10)](ticket& each) { *each.number += *step.number; });
  const auto moved = ts::map(tickets, [](ticket& each) { return std::move(each); });
  CHECK(*moved.at(0).number + *moved.at(1).number == 23);
}

TEST_CASE("proxy references and bool results work") {
  std::vector<bool> bits(500);
  for (std::size_t index = 0; index < bits.size(); index += 3) bits[index] = true;
  const std::vector<bool> flipped = ts::map(bits, [](bool bit) { return !bit; });
  bits.flip();
  CHECK(flipped == bits);
}

TEST_CASE("an element that the range makes on the fly lives as long as its subtask") {
  const auto texts = std::views::iota(std::size_t{30}, std::size_t{33}) |
                     std::views::transform([](std::size_t size) { return std::string(size, 'x'); });
  const auto copies = ts::map(texts, [](const std::string& text) -> const auto& { return text; });
  CHECK(std::ranges::equal(copies, texts));
}

TEST_CASE("a single-pass range gives each subtask an element of its own") {
  std::istringstream words("one two three");
  const auto read = ts::map(std::views::istream<std::string>(words), std::identity());
  CHECK(read == std::vector<std::string>{"one", "two", "three"});
}

TEST_CASE("a failure ends the reading of an endless range and is thrown as it is") {
  const auto reject = [](int value) { return value == 10'000 ? throw planted_error("bad") : 0; };
  CHECK_THROWS_AS(ts::for_each(generator{}, reject), planted_error);
  CHECK_THROWS_AS(ts::map(generator{}, reject), planted_error);
}

TEST_CASE("a timeout ends the reading of an endless range") {
  CHECK_THROWS_AS(ts::for_each({.timeout = 2ms}, generator{}, twice), ts::timeout_error);
}

TEST_CASE("for_each reads only a bounded way ahead") {
  for (const std::size_t limit : {0U, 8U}) {
    generator numbers{.breaks_at = 20'000};
    std::atomic<int> finished = 0;
    std::atomic<bool> too_far = false;
    const auto bound = static_cast<int>(limit != 0 ? limit : ts::default_max_pending) + 1;
    const auto step = [&](int) {
      const int read = numbers.read;
      if (read - finished++ > bound) too_far = true;
    };
    CHECK_THROWS_AS(ts::for_each({.max_pending = limit}, numbers, step), planted_error);
    CHECK(finished >= 20'000 - bound);
    CHECK_FALSE(too_far);
  }
}

TEST_CASE("an exception from the range stops the subtasks and passes") {
  std::atomic<int> running = 0;
  const auto wait = [&](int) {
    ++running;
    wait_for_cancellation();
    --running;
  };
  CHECK_THROWS_WITH_AS(ts::for_each(generator{.breaks_at = 5}, wait), "unreadable", planted_error);
  CHECK(running == 0);
}

TEST_CASE("a range of rvalues has its elements moved into the subtasks") {
  std::vector<ticket> tickets;
  tickets.emplace_back(1);
  const std::ranges::subrange moving(std::move_iterator(tickets.begin()),
                                     std::move_iterator(tickets.end()));
  CHECK(ts::map(moving, [](ticket taken) { return *taken.number; }) == std::vector{1});
}

// Its elements live in the iterator, as those of boost::counting_range do.
struct counter {
  using value_type = int;
  using difference_type = std::ptrdiff_t;

  const int& operator*() const { return value; }
  counter& operator++() {
    ++value;
    return *this;
  }
  counter operator++(int) { return {value++}; }
  bool operator==(const counter&) const = default;

  int value = 0;
};

TEST_CASE("an iterator that refers into itself gives each subtask its own element") {
  const std::ranges::subrange numbers(counter{0}, counter{4});
  static_assert(std::ranges::forward_range<decltype(numbers)>);
  CHECK(ts::map(numbers, twice) == std::vector{0, 2, 4, 6});
  std::atomic<int> sum = 0;
  ts::for_each(numbers, [&](const int& number) { sum += number; });
  CHECK(sum == 6);
}

}  // namespace contract::ranges
