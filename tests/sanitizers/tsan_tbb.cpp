// Shows ThreadSanitizer the hand-overs inside a oneTBB that was built without it. Add this file to
// any program that is built with -fsanitize=thread and links the shared oneTBB.
//
// oneTBB's algorithms are templates, so they are instrumented with the program. They reach the
// library through a few functions. Each definition here takes the place of one, states the ordering
// that oneTBB provides there, and calls the real one. Two tasks that are not ordered stay so, and a
// race between them is still found.

#include <dlfcn.h>
#include <oneapi/tbb/cache_aligned_allocator.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/tbb_allocator.h>
#include <oneapi/tbb/version.h>
#include <sanitizer/tsan_interface.h>

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace tbb::detail::r1 {
namespace {

// The library's definition of the function that `Replacement` hides.
template <class Signature, Signature* Replacement>
Signature* real() {
  static Signature* const found = [] {
    Dl_info symbol{};
    dladdr(reinterpret_cast<void*>(Replacement), &symbol);
    return reinterpret_cast<Signature*>(dlsym(RTLD_NEXT, symbol.dli_sname));
  }();
  return found;
}

// Travels through the queues in place of a task: its spawn happens before its start.
class courier final : public d1::task {
 public:
  static d1::task& carrying(d1::task& cargo) {
    auto* made = new courier(cargo);
    __tsan_release(made);
    return *made;
  }

  task* execute(d1::execution_data& data) override { return deliver(&task::execute, data); }
  task* cancel(d1::execution_data& data) override { return deliver(&task::cancel, data); }

 private:
  explicit courier(d1::task& cargo) : cargo_(cargo) {}

  task* deliver(task* (task::*call)(d1::execution_data&), d1::execution_data& data) {
    __tsan_acquire(this);
    // A thief that meets a critical task spawns its loot again, so the cargo may be a courier.
    __tsan_acquire(&cargo_);
    task* const next = (cargo_.*call)(data);  // if this throws, oneTBB comes back with cancel()
    delete this;
    return next;
  }

  d1::task& cargo_;
};

// Tasks count themselves out in instrumented code. The wait reads that count, the context's second
// word, in the library, and may then throw.
class end_of_wait {
 public:
  explicit end_of_wait(d1::wait_context& waited) : waited_(waited) {}
  end_of_wait(const end_of_wait&) = delete;
  ~end_of_wait() { __tsan_acquire(reinterpret_cast<std::uint64_t*>(&waited_) + 1); }

 private:
  d1::wait_context& waited_;
};

// A full arena calls the function on another thread, while the caller waits.
class remote_call final : public d1::delegate_base {
 public:
  explicit remote_call(d1::delegate_base& call) : call_(call) { __tsan_release(this); }
  remote_call(const remote_call&) = delete;
  ~remote_call() override { __tsan_acquire(this); }

  bool operator()() const override {
    struct visit {
      ~visit() { __tsan_release(address); }
      void* address;
    } const here{const_cast<remote_call*>(this)};
    __tsan_acquire(here.address);
    return call_();
  }

 private:
  d1::delegate_base& call_;
};

class stage;

struct stage_list {
  stage* first = nullptr;
  stage* last = nullptr;
};

// Set by an input filter as its last act, when its body has stopped the flow.
thread_local bool input_has_ended = false;

// Takes the place of a filter in a pipeline. An item reaches a parallel filter on the same thread
// or by a spawn. The other hand-overs are inside the library:
//  - an item may wait in front of a serial filter, until another thread takes it on;
//  - a serial filter's calls follow each other;
//  - an item that leaves the last filter frees a token for the first;
//  - every call is over before the pipeline is destroyed.
class stage final : public d1::base_filter {
 public:
  stage(base_filter& inner, stage_list& all)
      : base_filter(mode_of(inner)), inner_(inner), all_(all) {
    (all.last != nullptr ? all.last->next_ : all.first) = this;
    all.last = this;
  }

  ~stage() override {
    __tsan_acquire(&all_);
    inner_.~base_filter();
    deallocate_memory(&inner_);
  }

  void* operator()(void* item) override {
    const call current(*this);
    void* const result = inner_(item);
    if (std::exchange(input_has_ended, false)) {
      real<decltype(r1::set_end_of_input), r1::set_end_of_input>()(*this);
    }
    return result;
  }

  void finalize(void* item) override {
    const call current(*this);
    inner_.finalize(item);
  }

 private:
  class call {
   public:
    explicit call(stage& target) : target_(target) { __tsan_acquire(&target); }
    call(const call&) = delete;
    ~call() {
      if (target_.is_serial()) __tsan_release(&target_);
      if (target_.next_ == nullptr) {
        __tsan_release(target_.all_.first);
      } else if (target_.next_->is_serial()) {
        __tsan_release(target_.next_);
      }
      __tsan_release(&target_.all_);
    }

   private:
    stage& target_;
  };

  static unsigned mode_of(base_filter& filter) {
    return (filter.is_serial() ? filter_is_serial : 0) |
           (filter.is_ordered() ? 0 : filter_is_out_of_order) |
           (filter.object_may_be_null() ? filter_may_emit_null : 0);
  }

  base_filter& inner_;
  stage_list& all_;
  stage* next_ = nullptr;
};

// A copy of the tree that `&` builds from filters, whose leaves make stages. oneTBB frees both
// nodes and filters with deallocate_memory().
class staged_node final : public d1::filter_node {
 public:
  staged_node(const filter_node& original, stage_list& all) : original_(original), all_(all) {
    if (!original.left) return;
    left = new (allocate_memory(sizeof(staged_node))) staged_node(*original.left, all);
    right = new (allocate_memory(sizeof(staged_node))) staged_node(*original.right, all);
  }

  // Called for each leaf, in the order of the pipeline.
  [[nodiscard]] d1::base_filter* create_filter() const override {
    return new (allocate_memory(sizeof(stage))) stage(*original_.create_filter(), all_);
  }

 private:
  const filter_node& original_;
  stage_list& all_;
};

// oneTBB's allocators reuse memory out of ThreadSanitizer's sight.
void* reused(void* memory) {
  __tsan_acquire(memory);
  return memory;
}

void* given_up(void* memory) {
  if (memory != nullptr) __tsan_release(memory);
  return memory;
}

using group = d1::task_group_context;
using pool = d1::small_object_pool;

}  // namespace

// oneTBB's versions differ in what they call the parameters.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

void spawn(d1::task& task, group& context) {
  real<void(d1::task&, group&), spawn>()(courier::carrying(task), context);
}

void spawn(d1::task& task, group& context, d1::slot_id slot) {
  real<void(d1::task&, group&, d1::slot_id), spawn>()(courier::carrying(task), context, slot);
}

void enqueue(d1::task& task, d1::task_arena_base* target) {
  real<void(d1::task&, d1::task_arena_base*), enqueue>()(courier::carrying(task), target);
}

void enqueue(d1::task& task, group& context, d1::task_arena_base* target) {
  real<void(d1::task&, group&, d1::task_arena_base*), enqueue>()(courier::carrying(task), context,
                                                                 target);
}

void submit(d1::task& task, group& context, arena* target, std::uintptr_t critical) {
  real<decltype(submit), submit>()(courier::carrying(task), context, target, critical);
}

void wait(d1::wait_context& waited, group& context) {
  const end_of_wait end(waited);
  real<void(d1::wait_context&, group&), wait>()(waited, context);
}

void execute_and_wait(d1::task& task, group& context, d1::wait_context& waited, group& outer) {
  const end_of_wait end(waited);
  real<decltype(execute_and_wait), execute_and_wait>()(task, context, waited, outer);
}

#if TBB_VERSION_MAJOR >= 2022
// To spread contention, the library would have tasks count themselves out on a counter of its own.
d1::wait_tree_vertex_interface* get_thread_reference_vertex(d1::wait_tree_vertex_interface* top) {
  return top;
}
#endif

void execute(d1::task_arena_base& target, d1::delegate_base& call) {
  remote_call wrapped(call);
  real<decltype(execute), execute>()(target, wrapped);
}

void parallel_pipeline(group& context, std::size_t tokens, const d1::filter_node& filters) {
  stage_list all;
  real<decltype(parallel_pipeline), parallel_pipeline>()(context, tokens,
                                                         staged_node(filters, all));
}

// The filter is not itself in the pipeline, so its stage passes this on.
void set_end_of_input(d1::base_filter& /*filter*/) { input_has_ended = true; }

void* allocate(pool*& source, std::size_t size) {
  return reused(real<void*(pool*&, std::size_t), allocate>()(source, size));
}

void* allocate(pool*& source, std::size_t size, const d1::execution_data& data) {
  return reused(
      real<void*(pool*&, std::size_t, const d1::execution_data&), allocate>()(source, size, data));
}

void deallocate(pool& source, void* memory, std::size_t size) {
  real<void(pool&, void*, std::size_t), deallocate>()(source, given_up(memory), size);
}

void deallocate(pool& source, void* memory, std::size_t size, const d1::execution_data& data) {
  real<void(pool&, void*, std::size_t, const d1::execution_data&), deallocate>()(
      source, given_up(memory), size, data);
}

void* cache_aligned_allocate(std::size_t size) {
  return reused(real<decltype(cache_aligned_allocate), cache_aligned_allocate>()(size));
}

void cache_aligned_deallocate(void* memory) {
  real<decltype(cache_aligned_deallocate), cache_aligned_deallocate>()(given_up(memory));
}

void* allocate_memory(std::size_t size) {
  return reused(real<decltype(allocate_memory), allocate_memory>()(size));
}

void deallocate_memory(void* memory) {
  real<decltype(deallocate_memory), deallocate_memory>()(given_up(memory));
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace tbb::detail::r1
