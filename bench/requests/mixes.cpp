#include "mixes.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <random>

namespace requests {
namespace {

constexpr std::size_t usual_shards = 8;

// The shards of each request, as a fixed share of every size, in a random order.
std::vector<std::size_t> draw_sizes(sizes spread, std::size_t count, std::mt19937& random) {
  std::vector<std::size_t> all(count, usual_shards);
  if (spread == sizes::one_in_50) std::fill_n(all.begin(), count / 50, 512);
  if (spread == sizes::one_in_5) std::fill_n(all.begin(), count / 5, 128);
  if (spread == sizes::log_normal) {
    std::mt19937 fixed(0);  // NOLINT(cert-msc*): every round gets the same sizes
    std::lognormal_distribution<double> size(std::log(usual_shards), 1.5);
    for (std::size_t& next : all) next = static_cast<std::size_t>(std::ceil(size(fixed)));
  }
  std::ranges::shuffle(all, random);
  return all;
}

}  // namespace

std::vector<request> make_schedule(const mix& of, std::size_t count, double per_second,
                                   unsigned seed) {
  constexpr std::size_t ninth_decile = 55;  // 8 × e^(1.5 × 1.28)
  const std::size_t largest_small = of.spread == sizes::log_normal ? ninth_decile : usual_shards;
  std::mt19937 random(seed);
  std::exponential_distribution<double> gap;
  std::vector<request> all;
  seconds time{};
  for (const std::size_t shards : draw_sizes(of.spread, count, random)) {
    if (all.size() % of.burst == 0) {
      time += seconds(gap(random) * static_cast<double>(of.burst) / per_second);
    }
    all.push_back({time, random(), shards, shards > largest_small});
  }
  return all;
}

double mean_shards(const std::vector<request>& schedule) {
  double sum = 0;
  for (const request& next : schedule) sum += static_cast<double>(next.count);
  return sum / static_cast<double>(schedule.size());
}

double percentile(std::vector<double> values, double percent) {
  if (values.empty()) return std::numeric_limits<double>::quiet_NaN();
  const double rank = std::ceil(percent / 100 * static_cast<double>(values.size()));
  const auto found = values.begin() + static_cast<std::ptrdiff_t>(rank) - 1;
  std::ranges::nth_element(values, found);
  return *found;
}

}  // namespace requests
