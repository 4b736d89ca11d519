// The reduced search misses nothing that the unreduced ones find: on random programs that use every
// kind of step, and on the real classes.

#include <array>
#include <atomic>
#include <memory>
#include <optional>
#include <taskscope/taskscope.hpp>

#include "check.hpp"
#include "model.hpp"
#include "os/biased_lock.hpp"
#include "os/spin_lock.hpp"
#include "stand_ins.hpp"

namespace reduction_checks {

namespace ts = taskscope;
using model::method;
using namespace model::extents;

class dice {
 public:
  explicit dice(std::uint64_t seed) : state_(seed) {}

  unsigned roll(unsigned sides) {
    state_ = (state_ ^ (state_ >> 31)) * 0x9e3779b97f4a7c15U + 1;
    return static_cast<unsigned>(state_ >> 40) % sides;
  }

 private:
  std::uint64_t state_;
};

struct playground {
  void play(unsigned thread, unsigned moves) {
    dice choice(std::uint64_t{model::variant()} * model::most_threads + thread);
    choice.roll(2);  // near seeds begin alike
    while (moves-- != 0) move(choice);
  }

  void move(dice& choice) {
    using enum std::memory_order;
    const unsigned index = choice.roll(2);
    std::atomic<std::uint32_t>& word = words[index];
    std::uint32_t value = choice.roll(3);
    switch (choice.roll(18)) {
      case 0:
      case 1:
        return model::note(word.load(relaxed));
      case 2:
        return model::note(word.load(acquire));
      case 3:
        return model::note(word.load(seq_cst));
      case 4:
      case 5:
        return word.store(value, relaxed);
      case 6:
        return word.store(value, release);
      case 7:
        return model::note(word.fetch_add(value, acq_rel));
      case 8:
        word.compare_exchange_strong(value, value + 1, relaxed);
        return model::note(value);
      case 9:
        lock.lock();
        model::note(word.exchange(value, relaxed));
        return lock.unlock();
      case 10:
        model::spin_until([&] {
          return word.load(acquire) != 0 || (value = words[1 - index].load(relaxed)) == 1;
        });
        return model::note(0);
      case 11:
        model::spin_until([&] {
          value = word.load(relaxed);
          return word.compare_exchange_strong(value, value ^ 1, acquire);
        });
        return model::note(value);
      case 12:
        model::sleep_while(word, 0);
        return model::note(0);
      case 13:
        word.store(1, relaxed);
        return model::wake(&word);
      case 14:
        return model::fence_all_threads();
      case 15:
        if (word.load(acquire) == value) ++*plain;  // which may be a data race
        return;
      case 16:
        return value == 0 ? flag.await() : flag.set();
      default:
        return model::thread_index() == 0 ? model::await_rest() : model::wake(&word);
    }
  }

  std::array<std::atomic<std::uint32_t>, 2> words{};
  ts::detail::spin_lock lock;
  model::event flag;
  std::unique_ptr<int> plain = std::make_unique<int>();
};

template <unsigned Threads, unsigned Moves>
void play() {
  playground shared;
  const model::thread second([&] { shared.play(1, Moves); });
  const auto third_part = [&] { shared.play(2, Moves); };
  std::optional<model::thread<decltype(third_part)>> third;
  if (Threads == 3) third.emplace(third_part);
  shared.play(0, Moves);
  second.join();
  third.reset();
  for (const auto& word : shared.words) model::note(word.load());
}

const model::comparison pairs("two threads of three moves", quick(exhaustive), method::naive, 60,
                              play<2, 3>);
const model::comparison triples("three threads of two moves", quick(exhaustive), method::merging,
                                30, play<3, 2>);
const model::comparison more_triples("three threads of two moves", slow(exhaustive),
                                     method::merging, 1000, play<3, 2>);
const model::comparison long_pairs("two threads of five moves", slow(exhaustive), method::merging,
                                   1000, play<2, 5>);
const model::comparison long_triples("three threads of three moves", slow(exhaustive),
                                     method::merging, 60, play<3, 3>);

const model::comparison repeat("a store of the same value that releases less", quick(exhaustive),
                               method::naive, 1, [] {
                                 std::atomic<unsigned> message{0};
                                 std::atomic<unsigned> ready{0};
                                 const model::thread reader([&] {
                                   model::note(ready.load(std::memory_order_acquire));
                                   model::note(message.load(std::memory_order_relaxed));
                                 });
                                 message.store(1, std::memory_order_relaxed);
                                 ready.store(1, std::memory_order_release);
                                 ready.store(1, std::memory_order_relaxed);
                               });

// In variant 0 that is a deadlock. In the other, the wait's first load ends it after a rest.
const model::comparison stranded("a busy wait for a store that only some runs make",
                                 quick(exhaustive), method::naive, 2, [] {
                                   std::atomic<bool> asked{false};
                                   std::atomic<bool> answered{false};
                                   std::atomic<bool> rescued{false};
                                   const model::thread waiter([&] {
                                     model::spin_until([&] { return rescued || answered; });
                                   });
                                   const model::thread answerer([&] {
                                     const bool answers = asked.load(std::memory_order_relaxed);
                                     model::note(answers ? 1 : 0);
                                     if (answers) answered = true;
                                   });
                                   asked = true;
                                   if (model::variant() == 0) return;
                                   model::await_rest();
                                   rescued = true;
                                 });

const model::comparison biased("who gets the biased lock when", quick(exhaustive), method::merging,
                               1, [] {
                                 stand_in::offer_membarrier();
                                 ts::detail::biased_lock lock;
                                 const auto turn = std::make_unique<unsigned>();
                                 const auto enter = [&](bool is_owner, int times) {
                                   while (times-- != 0) {
                                     const auto held = lock.lock(is_owner);
                                     model::note(2 * ++*turn + (held == &lock.inside_ ? 1 : 0));
                                     ts::detail::biased_lock::unlock(held);
                                   }
                                 };
                                 enter(true, 2);
                                 const model::thread visitor([&] { enter(false, 1); });
                                 enter(true, 3);
                               });

const model::comparison engine("a handle's cancel() against its subtask", slow(4), method::merging,
                               1, [] {
                                 auto scope = ts::open();
                                 auto handle = scope.fork(
                                     [] { model::note(ts::this_task::is_cancelled() ? 1 : 0); });
                                 const model::thread canceller([&] { handle.cancel(); });
                                 scope.join();
                                 model::note(static_cast<unsigned>(handle.state()));
                               });

}  // namespace reduction_checks
