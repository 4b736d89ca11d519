#include "harness/row.hpp"

#include <stdexcept>

namespace bench {

void check(bool condition, const char* what) {
  if (!condition) throw std::runtime_error(what);
}

std::string spelled(std::size_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

}  // namespace bench
