#include "harness/verdict.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <sstream>

namespace bench {
namespace {

// Three significant digits, or two below 1.
std::string rounded(double value) {
  const int decimals = int{value < 100} + int{value < 10};
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string with_unit(double value, quantity kind) {
  constexpr std::array time_units{" ns", " µs", " ms", " s"};
  constexpr std::array size_units{" B", " kB", " MB", " GB"};
  std::size_t scale = 0;
  for (; value >= 1000 && scale + 1 != time_units.size(); ++scale) value /= 1000;
  return rounded(value) + (kind == quantity::bytes ? size_units : time_units).at(scale);
}

std::string spread_of(const samples& values, const auto& format) {
  if (values.size() == 1) return "";
  return format(quantile(values, 0.25)) + " to " + format(quantile(values, 0.75));
}

samples ratios_by_round(const samples& baseline, const samples& ours) {
  samples ratios(ours.size());
  std::ranges::transform(baseline, ours, ratios.begin(), std::divides{});
  return ratios;
}

std::optional<std::size_t> best_baseline(const row& measured, const std::vector<double>& best) {
  std::optional<std::size_t> found;
  for (std::size_t index = 1; index != best.size(); ++index) {
    if (measured.sides[index].baseline && (!found || best[index] < best[*found])) found = index;
  }
  return found;
}

}  // namespace

double quantile(samples values, double fraction) {
  std::ranges::sort(values);
  const auto last = static_cast<double>(values.size() - 1);
  return values[static_cast<std::size_t>(std::lround(fraction * last))];
}

verdict judge(const row& measured, int threads, const std::vector<samples>& sides) {
  verdict result;
  for (const samples& costs : sides) result.best.push_back(std::ranges::min(costs));
  const double ours = result.best.front();
  const auto cost = [&](double value) { return with_unit(value, measured.cost); };

  std::string baseline;
  std::string ratio;
  std::string spread = spread_of(sides.front(), cost);
  std::string goal;
  const std::optional rival = best_baseline(measured, result.best);
  if (rival) {
    result.ratio = result.best[*rival] / ours;
    baseline = measured.sides[*rival].name + " " + cost(result.best[*rival]);
    ratio = rounded(*result.ratio);
    spread = spread_of(ratios_by_round(sides[*rival], sides.front()), rounded);
  }
  if (measured.goal.limit != 0) {
    result.met = ours <= measured.goal.limit;
    goal = "≤ " + cost(measured.goal.limit);
  } else if (measured.goal.ratio != 0) {
    result.met = result.ratio >= measured.goal.ratio;
    goal = rounded(measured.goal.ratio);
  }

  std::string peers;
  for (std::size_t index = 1; index != sides.size(); ++index) {
    if (index == rival) continue;
    if (!peers.empty()) peers += ", ";
    peers += measured.sides[index].name + " " + rounded(result.best[index] / ours);
  }
  std::string met;
  if (result.met) met = *result.met ? "yes" : "**no**";
  const std::string own = cost(ours) + (measured.per.empty() ? "" : "/" + measured.per);

  result.line = "|";
  for (const std::string& cell :
       {measured.name, std::to_string(threads), own, baseline, ratio, spread, goal, met, peers}) {
    result.line.append(" ").append(cell).append(" |");
  }
  return result;
}

}  // namespace bench
