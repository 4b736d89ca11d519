#pragma once

#include <taskscope/snapshot.hpp>
#include <vector>

#include "os/intrusive_list.hpp"

namespace taskscope::detail {

/// Something that snapshots show, and that is on no thread's list: a service's queue.
class snapshot_source : public list_member<snapshot_source> {
 public:
  /// Calls add_to() on each source between its begin_listing() and its end_listing().
  static void add_all_to(std::vector<scope_info>& roots);

 protected:
  ~snapshot_source() = default;
  void begin_listing() noexcept;
  void end_listing() noexcept;

 private:
  virtual void add_to(std::vector<scope_info>& roots) = 0;
};

}  // namespace taskscope::detail
