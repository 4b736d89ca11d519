// The one-line forms, with random tasks as their functions.

#include <array>
#include <chrono>
#include <taskscope/taskscope.hpp>
#include <tuple>
#include <vector>

#include "trial.hpp"

namespace property {

void try_form(const surroundings& around, dice& random) {
  constexpr std::array<std::size_t, 3> numbers{0, 1, 2};
  auto& place = around.rules->book.add<lever>();
  place.excuses.add();
  surroundings inner = around.shared_by(numbers.size()).below(place, false);
  inner.has_token = true;
  inner.in_algorithm = false;
  const std::size_t seed = random.below(1'000'000'000);

  // Gives its argument back, unless its result is partial.
  const auto echo = [&](std::size_t number) {
    dice own(seed + number);
    return try_task(inner, own) ? number : numbers.size();
  };
  const auto call = [&](std::size_t number) { return [&echo, number] { return echo(number); }; };

  seen.scopes.add();
  switch (random.below(around.rules->waits ? 5 : 4)) {
    case 0:
      require(ts::all(call(0), call(1), call(2)) == std::tuple(0U, 1U, 2U),
              "all() gives whole results, in order");
      break;
    case 1:
      require(ts::any(call(0), call(1), call(2)) < numbers.size(), "any() gives a whole result");
      break;
    case 2:
      require(ts::map(numbers, echo) == std::vector(numbers.begin(), numbers.end()),
              "map() gives whole results, in order");
      break;
    case 3: {
      std::array<std::size_t, 3> echoes{};
      ts::for_each({.max_pending = 2}, numbers, [&](std::size_t at) { echoes[at] = echo(at); });
      require(echoes == numbers, "for_each() returns only if every call was whole");
      break;
    }
    default:
      require(ts::hedge(std::chrono::microseconds(20), numbers.size(), echo) < numbers.size(),
              "hedge() gives a whole result");
  }
}

}  // namespace property
