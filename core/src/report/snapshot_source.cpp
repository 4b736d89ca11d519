#include "report/snapshot_source.hpp"

#include <mutex>

namespace taskscope::detail {
namespace {

constinit std::mutex sources_mutex;
constinit intrusive_list<snapshot_source> listed_sources;

}  // namespace

void snapshot_source::add_all_to(std::vector<scope_info>& roots) {
  const std::lock_guard lock(sources_mutex);
  for (snapshot_source* next = listed_sources.front(); next != nullptr;
       next = listed_sources.next(*next)) {
    next->add_to(roots);
  }
}

void snapshot_source::begin_listing() noexcept {
  const std::lock_guard lock(sources_mutex);
  listed_sources.push_back(*this);
}

void snapshot_source::end_listing() noexcept {
  const std::lock_guard lock(sources_mutex);
  listed_sources.erase(*this);
}

}  // namespace taskscope::detail
