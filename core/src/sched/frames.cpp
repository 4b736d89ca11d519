#include "sched/frames.hpp"

#include <exception>
#include <string>
#include <taskscope/errors.hpp>

#include "os/finally.hpp"
#include "report/messages.hpp"
#include "tree/cancel_scope.hpp"

namespace taskscope::detail {

frame_life& life_of(thread_state& self, const frame& running) {
  if (running.life == nullptr) {
    if (self.free_lives == nullptr) self.free_lives = new frame_life;
    running.life = std::exchange(self.free_lives, self.free_lives->next_free);
  }
  return *running.life;
}

[[gnu::noinline]] void end_life(thread_state& self, const frame& ended) noexcept {
  frame_life& life = *std::exchange(ended.life, nullptr);
  count_up(life.ended);
  life.next_free = std::exchange(self.free_lives, &life);
}

void reject_left_open(thread_state& self, std::uint64_t id, const char* who) {
  const finally close_all([&] { close_since(self, id); });
  throw structure_error(describe(static_cast<cancel_scope&>(*self.top)) + " was left open by " +
                        who + ", and has been closed. Join or close a scope where it is opened." +
                        suspension_hint);
}

void call_under(bridge::context& group, thread_state& self, frame next, const char* who,
                function_ref body) {
  next.group = &group;
  std::exception_ptr error;
  bridge::run_as_task(group, [&] {
    try {
      call_in(self, next, who, body);
    } catch (...) {
      error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
}

void call_uncancelled(thread_state& self, frame next, const char* who, function_ref body) {
  // Outside any task, TBB binds algorithms to no context at all.
  if (next.group == nullptr || next.uncancelled) return call_in(self, next, who, body);
  const context_pool::lease group(self.contexts, context_use::uncancelled,
                                  floating_point_mode::current());
  next.uncancelled = true;
  call_under(group.get(), self, next, who, body);
}

}  // namespace taskscope::detail
