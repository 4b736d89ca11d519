#include "tbb/context_pool.hpp"

#include <array>
#include <atomic>
#include <new>
#include <utility>

namespace taskscope::detail {
namespace {

bool may_retire_context(context_use use) noexcept {
  constexpr unsigned most_retired = 4096;  // 600 kB
  static constinit std::array<std::atomic<unsigned>, 3> counts{};
  std::atomic<unsigned>& retired = counts[static_cast<std::size_t>(use)];
  return retired.load(std::memory_order_relaxed) < most_retired &&
         retired.fetch_add(1, std::memory_order_relaxed) < most_retired;
}

}  // namespace

// A context can only take its mode from the calling thread.
[[gnu::noinline]] void context_pool::entry::build(context_use use, floating_point_mode wanted) {
  const floating_point_mode own = floating_point_mode::current();
  if (wanted != own) wanted.apply();
  if (context) {
    context->capture_fp_settings();
  } else {
    context.emplace(use == context_use::bound ? bridge::context::bound : bridge::context::isolated,
                    bridge::context::fp_settings);
  }
  mode = wanted;
  if (wanted != own) own.apply();
}

[[gnu::noinline]] context_pool::entry* context_pool::make_entry(context_use use,
                                                                floating_point_mode mode) {
  try {
    auto* const made = new entry;
    made->build(use, mode);
    return made;
  } catch (const std::bad_alloc&) {
    if (use != context_use::uncancelled) throw;
    return &reserve_;
  }
}

[[gnu::noinline]] void context_pool::take_back(entry& used, context_use use) noexcept {
  if (used.context->is_group_execution_cancelled()) used.context->reset();
  if (&used == &reserve_) return;
  const bool has_children = bridge::has_children(*used.context);
  const bool retires = has_children && may_retire_context(use);
  // A context binds only once, and even a retired one must not point at a parent that will end.
  if (use == context_use::bound || (has_children && !retires)) {
    used.context.reset();
    used.build(use, used.mode);
  }
  used.next = std::exchange(retires ? retired_ : free_list(use), &used);
}

}  // namespace taskscope::detail
