#include "report/observers.hpp"

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "report/messages.hpp"

namespace taskscope {
namespace detail {

constinit std::atomic<unsigned> observer_count{0};

namespace {

struct installed_observers {
  static installed_observers& instance() {
    static auto& only = *new installed_observers;  // never destroyed: static destructors use scopes
    return only;
  }

  // Returns the old list, which may hold the last reference to an observer: drop it unlocked.
  std::shared_ptr<const observer_list> changed() noexcept {
    observer_count.store(static_cast<unsigned>(members.size()), std::memory_order_relaxed);
    latest.store(nullptr, std::memory_order_relaxed);
    return std::move(list);
  }

  std::mutex mutex;
  std::vector<std::shared_ptr<observer>> members;
  std::shared_ptr<const observer_list> list;          // made when a scope first needs it
  std::atomic<const observer_list*> latest{nullptr};  // the same, to compare without the mutex
};

}  // namespace

void attach_observers(cancel_scope& node) {
  if (!any_observer()) return;
  installed_observers& installed = installed_observers::instance();
  node.opened = now();
  // The parent outlives the node, so a nested scope takes no lock and counts no reference.
  const observer_list* const latest = installed.latest.load(std::memory_order_relaxed);
  if (node.parent != nullptr && latest != nullptr && node.parent->observers() == latest) {
    node.details->observers = latest;
    return;
  }
  const std::lock_guard lock(installed.mutex);
  if (installed.members.empty()) return;
  if (installed.list == nullptr) {
    installed.list = std::make_shared<observer_list>(observer_list{installed.members});
    installed.latest.store(installed.list.get(), std::memory_order_relaxed);
  }
  node.details->kept_observers = installed.list;
  node.details->observers = installed.list.get();
}

void report_cancellation(cancel_scope& node) noexcept {
  const cause why = node.cancellation.recorded();
  if (node.observers() != nullptr && why != cause::none &&
      !node.details->cancel_reported.exchange(true)) {
    notify(node, &observer::on_cancel, reason_of(why));
  }
}

}  // namespace detail

observation observe(std::shared_ptr<observer> listener) {
  if (listener == nullptr)
    throw std::invalid_argument("taskscope::observe() was given no observer.");
  auto& installed = detail::installed_observers::instance();
  observation made;
  std::shared_ptr<const detail::observer_list> old;
  const std::lock_guard lock(installed.mutex);
  installed.members.push_back(listener);
  old = installed.changed();
  made.listener_ = std::move(listener);
  return made;
}

observation& observation::operator=(observation&& other) noexcept {
  observation taken(std::move(other));
  listener_.swap(taken.listener_);
  return *this;
}

observation::~observation() {
  if (listener_ == nullptr) return;
  auto& installed = detail::installed_observers::instance();
  std::shared_ptr<const detail::observer_list> old;
  const std::lock_guard lock(installed.mutex);
  installed.members.erase(std::ranges::find(installed.members, listener_));
  old = installed.changed();
}

std::uint64_t scope_view::id() const noexcept { return node_->id; }

std::uint64_t scope_view::parent_id() const noexcept {
  return node_->parent != nullptr ? node_->parent->id : 0;
}

std::string_view scope_view::name() const noexcept { return detail::name_of(*node_); }

std::string scope_view::path() const { return detail::path_of(*node_); }

std::source_location scope_view::location() const noexcept { return node_->site.location; }

std::chrono::steady_clock::time_point scope_view::opened() const noexcept { return node_->opened; }

std::optional<cancel_reason> scope_view::cancelled() const noexcept {
  return detail::optional_reason(node_->cancellation.recorded());
}

bool scope_view::cancellation_inherited() const noexcept {
  return detail::is_inherited(node_->cancellation.recorded());
}

}  // namespace taskscope
