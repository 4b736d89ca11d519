#include "memory.hpp"

#include <cstring>

#include "schedule.hpp"
#include "search.hpp"

namespace model {
namespace {

constexpr std::size_t region_size = std::size_t{32} << 20;  // one thread's stack and heap
constexpr std::size_t grain = 8;

struct version {
  std::uint64_t value;
  std::uint64_t name;      // the writer's history
  vector_clock released;   // what a load that acquires it will see
  vector_clock first_met;  // when each thread wrote or first read it; 0 if it has not
  version* older;
  // It has the value of the one before and releases no less. A load that may return either loses
  // no behaviour by returning that one, and a reduced search has it do so.
  bool is_repeat;
};

struct atomic_history {
  version* latest;
  vector_clock used;  // when each thread last did
  vector_clock written;
};

// The accesses that begin at one address. An atomic access counts as a read.
struct cell {
  std::uintptr_t address;
  std::uint32_t run;
  unsigned writer;
  std::uint32_t written;
  vector_clock read;
  atomic_history* atomic;
};

struct memory_state {
  std::uint32_t run;  // entries from other runs count as empty
  std::array<cell, 1 << 13> cells;
  unsigned cell_count;
  std::array<atomic_history, 1024> histories;
  unsigned history_count;
  std::array<version, std::size_t{2} * most_steps> versions;
  unsigned version_count;
  std::array<std::size_t, most_threads> allocated;
  std::array<std::uint32_t, most_threads * region_size / grain> poisoned_in_run;
};

memory_state& shadow = *lasting<memory_state>();
char* const regions =
    static_cast<char*>(std::aligned_alloc(region_size, most_threads* region_size));

std::uintptr_t number(const volatile void* address) noexcept {
  return reinterpret_cast<std::uintptr_t>(address);
}

std::size_t offset_of(const volatile void* address) noexcept {
  return number(address) - number(regions);
}

bool is_in_regions(const volatile void* address) noexcept {
  return offset_of(address) < most_threads * region_size;
}

// Not thread_local variables, which all threads have at one address, nor thrown exceptions.
bool is_tracked(const volatile void* address) noexcept {
  return is_concurrent() && (is_in_regions(address) || (number(address) >= number(data_start) &&
                                                        number(address) < number(end)));
}

cell& slot_for(std::uintptr_t address) noexcept {
  for (std::size_t index = (address * 0x9e3779b97f4a7c15U) >> 40;; ++index) {
    cell& next = shadow.cells[index % shadow.cells.size()];
    if (next.run != shadow.run || next.address == address) return next;
  }
}

void record(cell& at, bool writes, const void* site) noexcept {
  const vector_clock& clock = current_view().clock;
  const unsigned me = thread_index();
  if (at.written > clock.time[at.writer]) fail("data race with an earlier write", site);
  if (!writes) {
    at.read.time[me] = clock.time[me];
    return;
  }
  if (!clock.covers(at.read)) fail("data race with an earlier use", site);
  at.writer = me;
  at.written = clock.time[me];
  at.atomic = nullptr;
}

cell& touch(const volatile void* address, bool writes, const void* site) noexcept {
  if (is_in_regions(address) && shadow.poisoned_in_run[offset_of(address) / grain] == shadow.run) {
    fail("use after free", site);
  }
  cell& at = slot_for(number(address));
  if (at.run != shadow.run) {
    require(++shadow.cell_count != shadow.cells.size(), "the program uses too much memory");
    at = {number(address), shadow.run, 0, 0, {}, nullptr};
  }
  record(at, writes, site);
  return at;
}

std::uint64_t value_at(const atomic_access& at) noexcept { return peek(at.address, at.size); }

void poke(const atomic_access& at, std::uint64_t value) noexcept {
  std::memcpy(const_cast<void*>(at.address), &value, at.size);
}

bool acquires(int order) noexcept { return order != __ATOMIC_RELAXED && order != __ATOMIC_RELEASE; }

bool releases(int order) noexcept { return order >= __ATOMIC_RELEASE; }

unsigned wait_to_access(const atomic_access& at, effect what,
                        std::optional<std::uint64_t> expected = {}) noexcept {
  const bool awaits = std::exchange(current_view().awaited_word, nullptr) == at.address;
  if (awaits) expected = current_view().awaited_value;
  return take_turn({at.address, at.size, what, expected, awaits}, at.site);
}

version* keep(const version& added) noexcept {
  return &(shadow.versions[shadow.version_count++] = added);
}

atomic_history& history_of(const atomic_access& at, bool writes) noexcept {
  cell& place = touch(at.address, false, at.site);
  // The C++ runtime writes some atomics unseen.
  if (place.atomic == nullptr || place.atomic->latest->value != value_at(at)) {
    require(shadow.history_count != shadow.histories.size(), "the program uses too many atomics");
    place.atomic = &shadow.histories[shadow.history_count++];
    *place.atomic = {keep({value_at(at), 0, {}, {}, nullptr, false}), {}, {}};
  }
  atomic_history& found = *place.atomic;
  const vector_clock& clock = current_view().clock;
  if (!clock.covers(writes ? found.used : found.written)) note_contended(number(at.address));
  found.used.time[thread_index()] = clock.time[thread_index()];
  if (writes) found.written.time[thread_index()] = clock.time[thread_index()];
  return found;
}

// Whether meeting this version happens before the current step, which hides all older ones.
bool is_known(const version& candidate) noexcept {
  for (unsigned index = 0; index != most_threads; ++index) {
    const std::uint32_t met = candidate.first_met.time[index];
    if (met != 0 && met <= current_view().clock.time[index]) return true;
  }
  return false;
}

// Picks the version that a loose read returns, from the `most` latest that it can tell apart.
version& choose_version(const atomic_access& at, version& latest, unsigned most) noexcept {
  const auto is_oldest = [](const version& next) {
    return next.older == nullptr || is_known(next);
  };
  unsigned count = 1;
  for (const version* next = &latest; !is_oldest(*next); next = next->older) {
    if (!next->is_repeat) ++count;
  }
  unsigned skipped = choose(std::min(count, most), true);
  current_view().read_old_value = skipped != 0;
  version* found = &latest;
  unsigned age = 0;
  for (; !is_oldest(*found) && (found->is_repeat || skipped-- != 0); found = found->older) ++age;
  if (is_reduced()) reduction::note_source(at.address, age);
  return *found;
}

void observe(const atomic_access& at, version& seen) noexcept {
  thread_view& me = current_view();
  std::uint32_t& met = seen.first_met.time[thread_index()];
  if (met == 0) met = me.clock.time[thread_index()];
  if (acquires(at.order)) me.clock.join(seen.released);
  me.history = mix(me.history, seen.name);
  watch(at.address, at.size, seen.value);
}

// `released` is what the write carries on from the one before it.
void append(const atomic_access& at, atomic_history& history, std::uint64_t value,
            vector_clock released) noexcept {
  thread_view& me = current_view();
  if (releases(at.order)) released.join(me.clock);
  me.history = mix(me.history, history.latest->name);
  poke(at, value);
  const bool changes = value_at(at) != history.latest->value;
  if (changes) me.changed_a_value = true;
  const bool is_repeat = is_reduced() && !changes && released.covers(history.latest->released);
  history.latest = keep({value_at(at), me.history, released, {}, history.latest, is_repeat});
  if (is_reduced() && !is_repeat) reduction::note_new_value();
  history.latest->first_met.time[thread_index()] = me.clock.time[thread_index()]++;
}

}  // namespace

void access(const volatile void* address, bool writes, const void* site) noexcept {
  if (is_tracked(address)) touch(address, writes, site);
}

std::uint64_t load(const atomic_access& at) noexcept {
  if (!is_tracked(at.address)) return value_at(at);
  const bool loose = at.order != __ATOMIC_SEQ_CST && !current_view().retrying &&
                     current_view().awaited_word != at.address;
  const unsigned most = wait_to_access(at, loose ? effect::loose_read : effect::read);
  version& latest = *history_of(at, false).latest;
  version& seen = loose ? choose_version(at, latest, most) : latest;
  observe(at, seen);
  return seen.value;
}

void store(const atomic_access& at, std::uint64_t value) noexcept {
  if (!is_tracked(at.address)) return poke(at, value);
  wait_to_access(at, effect::write);
  append(at, history_of(at, true), value, {});
}

std::uint64_t begin_update(const atomic_access& at,
                           std::optional<std::uint64_t> expected) noexcept {
  if (is_tracked(at.address)) wait_to_access(at, effect::write, expected);
  return value_at(at);
}

void commit_update(const atomic_access& at, std::uint64_t value) noexcept {
  if (!is_tracked(at.address)) return poke(at, value);
  atomic_history& history = history_of(at, true);
  observe(at, *history.latest);
  append(at, history, value, history.latest->released);
}

void abandon_update(const atomic_access& at) noexcept {
  if (is_tracked(at.address)) observe(at, *history_of(at, false).latest);
}

char* stack_of(unsigned thread) noexcept { return regions + thread * region_size; }

void reset_memory() noexcept {
  ++shadow.run;
  shadow.cell_count = shadow.history_count = shadow.version_count = 0;
  shadow.allocated = {};
}

void* allocate(std::size_t size, std::size_t alignment) noexcept {
  std::size_t& used = shadow.allocated[thread_index()];
  const std::size_t start = (stack_size + used + sizeof size + alignment - 1) & -alignment;
  used = start + size - stack_size;
  require(start + size <= region_size, "the program allocates too much");
  char* const memory = stack_of(thread_index()) + start;
  std::memcpy(memory - sizeof size, &size, sizeof size);
  return memory;
}

bool deallocate(void* memory) noexcept {
  if (!is_running() || !is_in_regions(memory)) return false;
  std::size_t size = 0;
  std::memcpy(&size, static_cast<char*>(memory) - sizeof size, sizeof size);
  access(memory, true, __builtin_return_address(0));
  poison(memory, size);
  return true;
}

void poison(const void* memory, std::size_t size) noexcept {
  for (std::size_t done = 0; done < size; done += grain) {
    shadow.poisoned_in_run[(offset_of(memory) + done) / grain] = shadow.run;
    if (!is_concurrent()) continue;
    cell& at = slot_for(number(memory) + done);
    if (at.run == shadow.run) record(at, true, __builtin_return_address(0));
  }
}

void unpoison(const void* memory, std::size_t size) noexcept {
  std::memset(&shadow.poisoned_in_run[offset_of(memory) / grain], 0,
              (size + grain - 1) / grain * sizeof shadow.run);
}

}  // namespace model
