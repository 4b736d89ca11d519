// within(): a plain call with a place in the tree, and a cancellation of its own.

#include <optional>
#include <stdexcept>
#include <taskscope/call_as_task.hpp>

#include "api/closing.hpp"
#include "api/opening.hpp"
#include "report/failures.hpp"
#include "report/messages.hpp"
#include "sched/frames.hpp"
#include "tree/guest.hpp"

namespace taskscope::detail {
namespace {

class region {
 public:
  region(thread_state& self, const frame& opener, options& settings, call_site site) {
    node.thread = &self;
    begin_opening(node, opener.caller, site);
    node.opened = self.read_clock();
    descend_from(node, opener);
    fill_details(node, details_, &settings);
    if (settings.arena != nullptr || settings.threads || settings.max_concurrency != 0 ||
        settings.max_pending != 0 || settings.any_task_may_fork) {
      throw std::invalid_argument(describe(node) +
                                  ": it forks nothing, so it takes only name, timeout, deadline, "
                                  "reserve and stop. Give the other options to a scope inside it.");
    }
    if (opener.anchor != nullptr) opener.anchor->attach();
    enter_tree(self, node);
  }
  region(const region&) = delete;

  ~region() {
    if (node.is_live()) join();
    deactivate(node, false);
    leave_tree(node);
  }

  void join() noexcept {
    node.enter(scope_phase::joining);
    thread_guard guard(*node.thread);
    mark_joined(guard, node);
  }

  cancel_scope node{link_kind::region};

 private:
  scope_details details_;
};

}  // namespace

void run_in_region(options& settings, call_site site, function_ref fn) {
  thread_state& self = this_thread();
  frame next = surroundings(self.here());
  region call(self, next, settings, site);
  cancel_scope& node = call.node;
  activate(node, &settings);

  const bool is_in_plain_task = acting_frame(next.caller) == nullptr;
  next.canceller = &node.whole;
  next.host = nullptr;  // the region follows it
  next.enclosing = &node;
  next.hook = false;
  std::optional<failure> thrown;
  const auto run = [&] {
    constexpr const char* who = "the function given to within()";
    is_in_plain_task ? call_uncancelled(self, next, who, fn) : call_in(self, next, who, fn);
  };
  if (!node.cancellation.looks_cancelled()) {
    attempt(run, [&](const failure& error) { thrown = error; });
  }
  call.join();
  if (node.cancellation.recorded() != cause::none) {
    if (thrown && !thrown->is_cancellation) {
      thrown->late_kind = site.location.file_name();
      log_failure(node, *thrown);
    }
    throw_interrupted(node);
  }
  if (thrown) thrown->error.rethrow_nested();
}

}  // namespace taskscope::detail
