#include "scheduling/entering.hpp"

#include <exception>

#include "calls/closing.hpp"

namespace taskscope::detail {
namespace {

// Other tasks of the current TBB group may come to run on top of the body, and here only a context
// can tell them apart. It is never freed, as a group that the body used may go on pointing at it.
void enter_under_own_context(thread_state& self, frame& next, function_ref body) {
  if (self.spare_contexts.empty()) self.spare_contexts.emplace_front(std::in_place);
  decltype(self.spare_contexts) taken;
  taken.splice_after(taken.before_begin(), self.spare_contexts, self.spare_contexts.before_begin());
  next.group = &*taken.front();  // NOLINT(bugprone-unchecked-optional-access)
  enter_by_dispatch(self, next, 0, body);
  taken.front().emplace();
  self.spare_contexts.splice_after(self.spare_contexts.before_begin(), taken);
}

}  // namespace

[[gnu::noinline]] void enter_by_dispatch(thread_state& self, frame& next, bridge::tag isolation,
                                         function_ref body) noexcept {
  bridge::dispatch(*next.group, isolation,
                   [&] { push_frame(self, next, bridge::find_dispatcher(), body); });
}

bool is_behind_execute(const thread_state& self, place where) noexcept {
  // In another arena the context is null. In the same one it is the arena's own, which enqueued
  // tasks have too, but those run in a dispatch loop of their own.
  if (self.dispatcher == nullptr) return where.group == nullptr;
  return self.dispatcher->loop == where.top->loop &&
         (where.group == nullptr || self.has_dispatcher());
}

void call_in(thread_state& self, frame next, const char* what, function_ref body) {
  std::exception_ptr error;
  auto call = [&] {
    try {
      leaving_nothing_open(self, what, body);
    } catch (...) {
      error = std::current_exception();
    }
  };
  if (next.group == nullptr) next.group = &neutral_context(self, nullptr);
  if (self.current_dispatcher() != nullptr || next.group == &self.neutral ||
      next.group == self.running->group) {
    enter(self, self.current_dispatcher(), next, 0, call);
  } else {
    enter_under_own_context(self, next, call);
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace taskscope::detail
