#include "cancel/host_watch.hpp"

#include <chrono>
#include <map>
#include <mutex>

#include "cancel/cancellation.hpp"
#include "os/alarm.hpp"
#include "os/process_wide.hpp"
#include "tbb/arenas.hpp"
#include "tree/guest.hpp"
#include "tree/pin.hpp"

namespace taskscope::detail {
namespace {

class host_poller {
 public:
  void add(host_group* hosts) {
    const std::lock_guard lock(mutex_);
    if (!is_set_) set_alarm();
    host_group* next = hosts;
    try {
      for (; next != nullptr; next = next->outer) {
        if (next->watchers == 0) {
          groups_[next->group].push_back(*next);
          next->is_polled = true;
        }
        ++next->watchers;
      }
    } catch (...) {
      remove_until(hosts, next);
      throw;
    }
  }

  void remove(host_group* hosts) noexcept {
    const std::lock_guard lock(mutex_);
    remove_until(hosts, nullptr);
  }

  std::uint64_t poll_count() noexcept {
    const std::lock_guard lock(mutex_);
    return polls_;
  }

 private:
  void remove_until(host_group* first, const host_group* end) noexcept {
    for (host_group* next = first; next != end; next = next->outer) {
      if (--next->watchers == 0 && next->is_polled) stop_polling(*next);
    }
  }

  void stop_polling(host_group& host) noexcept {
    host.is_polled = false;
    const auto found = groups_.find(host.group);
    found->second.erase(host);
    if (found->second.empty()) groups_.erase(found);
  }

  void set_alarm() {
    const auto ring = [](void* self) noexcept { static_cast<host_poller*>(self)->poll(); };
    alarm_.set(now() + std::chrono::microseconds(1500), ring, this);
    is_set_ = true;
  }

  void poll() noexcept {
    std::unique_lock lock(mutex_);
    for (auto next = groups_.begin(); next != groups_.end();) {
      bridge::context* const group = next->first;
      ++polls_;
      if (group->is_group_execution_cancelled()) {
        tell(*next->second.front(), lock);
        next = groups_.lower_bound(group);
      } else {
        ++next;
      }
    }
    is_set_ = false;
    if (!groups_.empty()) set_alarm();
  }

  // Its watchers keep the follower from ending for as long as the lock is held.
  void tell(host_group& host, std::unique_lock<std::mutex>& lock) noexcept {
    stop_polling(host);
    cancel_scope* const scope = scope_of(*host.follower);
    if (scope == nullptr) {
      const tbb_visit visit;
      return static_cast<listener_link*>(host.follower)->notify();
    }
    {
      const pin pinned = pin::if_live(*scope);
      lock.unlock();
      if (pinned) cancel_from_timer(*scope, cancel_reason::tbb_group);
    }
    lock.lock();
  }

  std::mutex mutex_;
  std::map<bridge::context*, intrusive_list<host_group>> groups_;  // no list is empty
  alarm alarm_;
  bool is_set_ = false;
  std::uint64_t polls_ = 0;
};

}  // namespace

void watch_hosts(host_group* hosts) {
  if (hosts != nullptr) process_wide<host_poller>().add(hosts);
}

void unwatch_hosts(host_group* hosts) noexcept {
  if (hosts != nullptr) process_wide<host_poller>().remove(hosts);
}

std::uint64_t host_poll_count() noexcept { return process_wide<host_poller>().poll_count(); }

}  // namespace taskscope::detail
