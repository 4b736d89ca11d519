#include "report/snapshot_source.hpp"

#include <mutex>

namespace taskscope::detail {
namespace {

constinit std::mutex sources_mutex;
constinit intrusive_list<snapshot_source> sources;

}  // namespace

void snapshot_source::add_all_to(std::vector<scope_info>& roots) {
  const std::lock_guard lock(sources_mutex);
  for (snapshot_source* next = sources.front(); next != nullptr; next = sources.next(*next)) {
    next->add_to(roots);
  }
}

void snapshot_source::begin_listing() noexcept {
  const std::lock_guard lock(sources_mutex);
  sources.push_back(*this);
}

void snapshot_source::end_listing() noexcept {
  const std::lock_guard lock(sources_mutex);
  sources.erase(*this);
}

}  // namespace taskscope::detail
