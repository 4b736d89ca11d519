// Whole algorithms, with the cutoffs that their author would choose. They guard against an engine
// that suits only the synthetic rows, so do not tune it to them.

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <complex>
#include <limits>
#include <span>

#include "rows/families.hpp"
#include "rows/scramble.hpp"
#include "rows/ways.hpp"

namespace bench {
namespace {

// The shortest round trip through some cities, by branch and bound.
class tour_search {
 public:
  tour_search() {
    const auto coordinate = [](std::size_t city, std::size_t axis) {
      return static_cast<double>(scramble(scramble(2 * city + axis)) % 1000);
    };
    for (std::size_t from = 0; from != cities; ++from) {
      cheapest_exit_[from] = std::numeric_limits<long>::max();
      for (std::size_t to = 0; to != cities; ++to) {
        distance_[from][to] = std::lround(std::hypot(coordinate(from, 0) - coordinate(to, 0),
                                                     coordinate(from, 1) - coordinate(to, 1)));
        if (to != from) cheapest_exit_[from] = std::min(cheapest_exit_[from], distance_[from][to]);
      }
    }
  }

  template <class Way>
  long shortest() {
    path start{.unvisited = (1U << cities) - 2};
    for (const long exit : cheapest_exit_) start.bound += exit;
    extend<Way>(start);
    return best_;
  }

 private:
  static constexpr std::size_t cities = 14;
  static constexpr int serial_cities = 8;  // a path with this many left is finished in one subtask

  struct path {
    unsigned unvisited = 0;
    std::size_t end = 0;
    long bound = 0;  // its length, and the cheapest exit of each city that it has yet to leave
  };

  [[nodiscard]] path step(const path& from, std::size_t city) const {
    return {from.unvisited & ~(1U << city), city,
            from.bound + distance_[from.end][city] - cheapest_exit_[from.end]};
  }

  void record(long length) {
    long best = best_.load();
    while (length < best && !best_.compare_exchange_weak(best, length)) {
    }
  }

  template <class Way>
  void extend(const path& from) {
    if (from.unvisited == 0) return record(step(from, 0).bound);
    std::array<std::size_t, cities> promising{};
    std::size_t count = 0;
    for (unsigned rest = from.unvisited; rest != 0; rest &= rest - 1) {
      const auto city = static_cast<std::size_t>(std::countr_zero(rest));
      if (step(from, city).bound < best_.load(std::memory_order_relaxed)) promising[count++] = city;
    }
    if (count == 0) return;
    Way::each(count, [&](std::size_t index) {
      const path next = step(from, promising[index]);
      if (std::popcount(next.unvisited) > serial_cities) return extend<Way>(next);
      finish(next);
    });
  }

  [[gnu::noinline]] void finish(const path& from) { extend<on_one_thread>(from); }

  std::array<std::array<long, cities>, cities> distance_{};
  std::array<long, cities> cheapest_exit_{};
  std::atomic<long> best_ = std::numeric_limits<long>::max();
};

using key_span = std::span<std::uint32_t>;

// The serial parts are never inlined, so that every side runs the same instructions.
[[gnu::noinline]] void sort_run(key_span keys) { std::ranges::sort(keys); }

[[gnu::noinline]] void merge_halves(key_span keys, std::size_t half, key_span scratch) {
  std::ranges::merge(keys.first(half), keys.subspan(half), scratch.begin());
  std::ranges::copy(scratch, keys.begin());
}

template <class Way>
void merge_sort(key_span keys, key_span scratch) {
  if (keys.size() <= 128) return sort_run(keys);
  const std::size_t half = keys.size() / 2;
  Way::both([&] { merge_sort<Way>(keys.first(half), scratch.first(half)); },
            [&] { merge_sort<Way>(keys.subspan(half), scratch.subspan(half)); });
  merge_halves(keys, half, scratch);
}

constexpr std::size_t image_side = 256;
constexpr std::size_t tile_side = 8;
constexpr std::size_t tiles_across = image_side / tile_side;

// The Mandelbrot set: a tile inside it takes a hundred times as long as one far outside.
[[gnu::noinline]] void render_tile(std::size_t tile, key_span image) {
  const auto scaled = [](std::size_t pixel) {
    return 2.5 * static_cast<double>(pixel) / image_side;
  };
  for (std::size_t pixel = 0; pixel != tile_side * tile_side; ++pixel) {
    const std::size_t x = tile % tiles_across * tile_side + pixel % tile_side;
    const std::size_t y = tile / tiles_across * tile_side + pixel / tile_side;
    const std::complex origin(scaled(x) - 2, scaled(y) - 1.25);
    std::complex point = origin;
    std::uint32_t steps = 0;
    for (; steps != 200 && std::norm(point) < 4; ++steps) point = point * point + origin;
    image[y * image_side + x] = steps;
  }
}

}  // namespace

void add_program_rows(catalog& rows) {
  add_on_each_library(rows, "programs: branch and bound", {0.97}, {}, []<class Way>(Way) {
    tally::add(static_cast<std::uint64_t>(tour_search().shortest<Way>()));
  });
  add_on_each_library(rows, "programs: merge sort", {0.97}, {}, []<class Way>(Way) {
    std::vector keys = scrambled_keys(100'000);
    std::vector<std::uint32_t> scratch(keys.size());
    merge_sort<Way>(keys, scratch);
    tally::add(fingerprint(keys));
  });
  add_on_each_library(rows, "programs: tile renderer", {0.97}, {}, []<class Way>(Way) {
    std::vector<std::uint32_t> image(image_side * image_side);
    Way::each(tiles_across * tiles_across, [&](std::size_t tile) { render_tile(tile, image); });
    tally::add(fingerprint(image));
  });
}

}  // namespace bench
