// The biased lock excludes, and passes on what was written under it, although its owner never
// fences: a store of the owner's may stay unseen by a visitor until membarrier().
//
// The real class, biased after only 2 locks.

#include "os/biased_lock.hpp"

#include <memory>

#include "check.hpp"
#include "model.hpp"
#include "stand_ins.hpp"

namespace biased_lock_checks {

using namespace model::extents;
using taskscope::detail::biased_lock;

// Two threads inside at once, or a missing order between them, is a data race on `count`.
struct guarded_count {
  guarded_count() {
    stand_in::offer_membarrier();
    add_as_owner(2);
  }

  void add(biased_lock::ticket held) {
    ++*count;
    biased_lock::unlock(held);
  }

  void add_as_owner(int times) {
    while (times-- != 0) add(lock.lock_as_owner());
  }

  void add_as_visitor() { add(lock.lock_as_visitor()); }

  biased_lock lock;
  std::unique_ptr<int> count = std::make_unique<int>();  // clang 16 would not instrument a field
};

const model::check one_visitor("biased_lock",
                               "a visitor never meets the owner, as the bias is lost and won back",
                               {quick(exhaustive)}, [] {
                                 guarded_count shared;
                                 const model::thread visitor([&] { shared.add_as_visitor(); });
                                 shared.add_as_owner(3);
                                 visitor.join();
                                 model::require(*shared.count == 6, "an addition was lost");
                               });

const model::check two_visitors(
    "biased_lock", "two visitors meet neither each other nor an owner that gives up its bias",
    {quick(exhaustive)}, [] {
      guarded_count shared;
      const model::thread first([&] { shared.add_as_visitor(); });
      const model::thread second([&] { shared.add_as_visitor(); });
      shared.add_as_owner(1);
      shared.lock.unbias();
      shared.add_as_owner(3);
      first.join();
      second.join();
      model::require(*shared.count == 8, "an addition was lost");
    });

const model::check shared_fences("biased_lock",
                                 "a shared fence serves only the requests that were made before it",
                                 {quick(exhaustive)}, [] {
                                   guarded_count shared;
                                   const biased_lock::shared_fence earlier;
                                   const biased_lock::shared_fence later;
                                   earlier.ask(shared.lock);
                                   taskscope::detail::os::fence_other_threads();
                                   const model::thread visitor([&] {
                                     later.ask(shared.lock);
                                     earlier.confirm(shared.lock);
                                     shared.add_as_visitor();
                                   });
                                   shared.add_as_owner(3);
                                   visitor.join();
                                   model::require(*shared.count == 6, "an addition was lost");
                                 });

}  // namespace biased_lock_checks
