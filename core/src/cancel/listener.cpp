#include "cancel/listener.hpp"

#include <utility>

#include "cancel/host_watch.hpp"
#include "os/finally.hpp"
#include "tree/guest.hpp"
#include "tree/pin.hpp"

namespace taskscope::detail {

namespace {

void raise(void* signal) noexcept { static_cast<wake_signal*>(signal)->raise(); }

void cancel_group(void* group) noexcept {
  static_cast<bridge::context*>(group)->cancel_group_execution();
}

}  // namespace

cancel_listener::cancel_listener(thread_state& self, const frame& task, wake_signal& signal)
    : link_(task.canceller, raise, &signal) {
  begin(self, task);
}

cancel_listener::cancel_listener(thread_state& self, const frame& task, bridge::context& group)
    : link_(task.canceller, cancel_group, &group) {
  link_.group = &group;
  begin(self, task);
}

void cancel_listener::begin(thread_state& self, const frame& task) {
  link_.thread = &self;
  hosts_ = hosts_for(task, own_host_, link_);
  watch_hosts(hosts_);
  if (task.anchor != nullptr) task.anchor->attach();
  const owner_guard guard(self);
  self.link(link_);
}

cancel_listener::~cancel_listener() {
  unwatch_hosts(hosts_);
  const owner_guard guard(*link_.thread);
  link_.thread->unlink(link_);
}

std::stop_token token_of(cancel_source& source) {
  cancel_scope& scope = *source.scope;
  const bool needs_watch = scope.cancellation.hosts() != nullptr && !source.stop.is_used();
  const pin pinned = needs_watch ? pin::if_live(scope) : pin(nullptr);
  host_group* surplus_watch = pinned ? scope.cancellation.hosts() : nullptr;
  watch_hosts(surplus_watch);
  const finally unwatch([&] { unwatch_hosts(surplus_watch); });

  // Under the lock, a cancellation either shows here or finds the token on its walk.
  const thread_guard guard(*source.link->thread);
  scope.mark_for_reset();
  // A joined scope's deadline and TBB groups no longer count.
  std::stop_token token = source.stop.token(scope.is_live() ? source.looks_cancelled()
                                                            : source.recorded() != cause::none);
  if (surplus_watch != nullptr && !std::exchange(source.stop.watches_hosts, true)) {
    surplus_watch = nullptr;
  }
  return token;
}

void end_token_watch(cancel_source& source) noexcept {
  if (source.stop.watches_hosts) {
    source.stop.watches_hosts = false;
    unwatch_hosts(source.scope->cancellation.hosts());
  }
}

[[gnu::noinline]] void retire_token(cancel_source& source, bool cancelled) noexcept {
  if (cancelled) source.stop.source().request_stop();
  end_token_watch(source);
  const thread_guard guard(*source.link->thread);
  source.stop.clear();
}

}  // namespace taskscope::detail
