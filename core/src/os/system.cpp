#include "os/system.hpp"

#include <dlfcn.h>
#include <link.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <pthread.h>
#include <sched.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <csignal>
#include <cstring>
#include <ctime>
#include <fstream>
#include <new>
#include <span>
#include <system_error>
#include <thread>
#include <type_traits>
#include <utility>

#include "os/build_mode.hpp"

extern "C" {
[[gnu::used, gnu::visibility("hidden")]] constinit std::atomic<std::uint32_t> taskscope_copy_in_use{
    0};
}

namespace taskscope::detail::os {
namespace {

using namespace std::chrono_literals;

nanoseconds to_duration(const timespec& time) noexcept {
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

nanoseconds read_clock(clockid_t clock) noexcept {
  timespec time{};
  clock_gettime(clock, &time);
  return to_duration(time);
}

bool membarrier(int command) noexcept { return syscall(SYS_membarrier, command, 0, 0) == 0; }

std::atomic<bool> fences_work{false};
std::atomic<std::uint64_t> fences_made{0};

// Registering waits out an RCU grace period, many milliseconds, if the process has other threads.
// So it is done at load time and not in a request. Until then locks simply stay unbiased.
// The child of a fork() stays registered. membarrier(2) does not say so; if it were not, its first
// fence would fail, which is safe.
[[maybe_unused]] const bool fences_registered = fences_work.exchange(
    !plain_locks_only && membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED));

// Threads and exit hooks outlive any dlclose() of a plugin that holds this code. RTLD_NOLOAD adds
// flags to an object that is loaded already, and glibc allows it from that object's initialisers.
void keep_code_loaded() noexcept {
  Dl_info symbol;
  link_map* module = nullptr;
  if (dladdr1(&fences_work, &symbol, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) != 0 &&
      module->l_name[0] != '\0') {  // the main program has no name
    dlopen(module->l_name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

// At load time too: dlopen() from a worker would wait for ever for a plugin's static initialiser
// that holds the loader's lock while it joins a scope.
[[maybe_unused]] const bool code_kept = (keep_code_loaded(), true);

// The kernel puts the program's path at the very top of the main thread's stack, which may grow
// down from there by RLIMIT_STACK. getauxval(3) does not promise that place; execve has always
// used it.
stack_bounds main_stack() noexcept {
  rlimit limit{};
  const std::uintptr_t path = getauxval(AT_EXECFN);
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= path) return {};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const std::uintptr_t top = path + std::strlen(reinterpret_cast<const char*>(path));
  return {top - limit.rlim_cur, limit.rlim_cur};
}

// Copies of the library that share no symbol find each other through an ELF note in each module.
// It holds the distance from itself to its copy's flag.
struct copy_note {
  ElfW(Nhdr) header;
  std::array<char, 12> name;
  std::int32_t distance;
};

asm(R"(.pushsection .note.taskscope, "a", %note
       .balign 4
       .long 10, 4, 1
       .asciz "taskscope"
       .balign 4
       .long taskscope_copy_in_use - .
       .popsection)");

bool is_note_of_another_copy_in_use(const copy_note& note) noexcept {
  if (note.header.n_namesz != 10 || std::strcmp(note.name.data(), "taskscope") != 0) return false;
  const auto* const flag = reinterpret_cast<const std::atomic<std::uint32_t>*>(
      reinterpret_cast<std::intptr_t>(&note.distance) + note.distance);
  return flag != &taskscope_copy_in_use && flag->load() != 0;
}

int has_another_copy_in_use(dl_phdr_info* module, std::size_t /*size*/, void* /*data*/) noexcept {
  for (const ElfW(Phdr) & segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (segment.p_type != PT_NOTE || segment.p_align != 4) continue;
    const auto padded = [](std::uintptr_t size) { return (size + 3) / 4 * 4; };
    const std::uintptr_t start = module->dlpi_addr + segment.p_vaddr;
    for (std::uintptr_t next = start; next + sizeof(copy_note) <= start + segment.p_memsz;) {
      const auto& note = *reinterpret_cast<const copy_note*>(next);
      if (is_note_of_another_copy_in_use(note)) return 1;
      next += sizeof note.header + padded(note.header.n_namesz) + padded(note.header.n_descsz);
    }
  }
  return 0;
}

}  // namespace

void futex_wait(std::atomic<std::uint32_t>& word, std::uint32_t expected,
                instant deadline) noexcept {
  // FUTEX_WAIT_BITSET takes an absolute time on CLOCK_MONOTONIC, which is steady_clock's. It
  // refuses a negative one at once, which is as good as timing out.
  static_assert(sizeof(timespec) == 2 * sizeof(long), "SYS_futex takes the kernel's timespec");
  const nanoseconds since_boot = deadline.time_since_epoch();
  const timespec until{since_boot / 1s, (since_boot % 1s).count()};
  syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
          deadline == never ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

void futex_wake(std::atomic<std::uint32_t>* word) noexcept {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0);
}

bool can_fence_other_threads() noexcept { return fences_work.load(std::memory_order_relaxed); }

void fence_other_threads() noexcept {
  fences_made.fetch_add(1, std::memory_order_relaxed);
  if (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) return;
  // The kernel's answer never changes, so a sandbox has come down since registration. No lock will
  // be biased again. For those that are, wait until every earlier store has left its core. No
  // manual bounds that. It rests on a core draining its stores within microseconds by itself, and
  // at any interrupt, of which this allows two at the slowest tick rate.
  fences_work.store(false, std::memory_order_relaxed);
  std::this_thread::sleep_for(20ms);
}

std::uint64_t fence_count() noexcept { return fences_made.load(std::memory_order_relaxed); }

nanoseconds thread_cpu_time() noexcept { return read_clock(CLOCK_THREAD_CPUTIME_ID); }

instant coarse_now() noexcept {
  timespec time;
  // clock_gettime(2) leaves it to each architecture whether there is such a clock.
  if (clock_gettime(CLOCK_MONOTONIC_COARSE, &time) != 0) return now();
  return instant(to_duration(time));
}

nanoseconds coarse_lag() noexcept {
  // The manual gives the resolution, one tick, and no bound on the lag. This rests on the kernel's
  // tick code: one core advances the clock at each tick, a core that wakes from idle catches it up,
  // and in recent kernels another takes over from a core that has missed five ticks. A virtual
  // machine that is paused can still exceed it, until its next tick.
  static const nanoseconds lag = [] {
    timespec tick{};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return 8 * to_duration(tick);
  }();
  return lag;
}

stack_bounds this_stack() noexcept {
  pthread_attr_t attributes;
  // For the main thread this reads /proc/self/maps, so it fails in a chroot or with no descriptor
  // to spare. Any other thread fails only for lack of memory, and is then given a stack that it is
  // not on. The bounds leave the guard pages out.
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return main_stack();
  void* low = nullptr;
  std::size_t size = 0;
  pthread_attr_getstack(&attributes, &low, &size);
  pthread_attr_destroy(&attributes);
  return {reinterpret_cast<std::uintptr_t>(low), size};
}

void* map_aligned(std::size_t size, bool huge_pages) {
  void* wide = mmap(nullptr, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (wide == MAP_FAILED) throw std::bad_alloc();
  const std::size_t lead = -reinterpret_cast<std::uintptr_t>(wide) & (size - 1);
  char* aligned = static_cast<char*>(wide) + lead;
  if (lead != 0) munmap(wide, lead);
  munmap(aligned + size, size - lead);
  madvise(aligned, size, huge_pages ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);  // only a hint
  return aligned;
}

// At the limit on a process's mappings munmap() can refuse to split one, and the memory stays.
void unmap(void* memory, std::size_t size) noexcept { munmap(memory, size); }

thread_mark mark_this_thread() noexcept {
  [[gnu::tls_model("initial-exec")]] thread_local constinit thread_mark known;
  // The clock is named after the thread's number, so it tells when fork() has changed that.
  int clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  if (clock != known.clock) known = {.number = gettid(), .clock = clock};
  return known;
}

long thread_sleep_count() noexcept {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

nanoseconds cpu_time_of(const thread_mark& thread) noexcept { return read_clock(thread.clock); }

bool is_asleep(const thread_mark& thread) noexcept try {
  std::string status;  // "NUMBER (NAME) STATE ..."
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread.number) + "/stat"), status);
  const std::size_t name_end = status.rfind(") ");
  return name_end == std::string::npos || status[name_end + 2] == 'S';
} catch (const std::bad_alloc&) {
  return true;
}

std::size_t current_core() noexcept {
  return static_cast<std::size_t>(sched_getcpu()) % core_set().size();
}

namespace {

// A bitset and a cpu_set_t are both arrays of longs, with the lowest bit first. Thread 0 is this.
std::optional<core_set> cores_of([[maybe_unused]] int thread) noexcept {
#ifndef TASKSCOPE_PORTABLE
  cpu_set_t cores;
  if (sched_getaffinity(thread, sizeof cores, &cores) == 0) return std::bit_cast<core_set>(cores);
#endif
  return std::nullopt;
}

bool set_cores_of(int thread, const core_set& wanted) noexcept {
  const auto cores = std::bit_cast<cpu_set_t>(wanted);
  return sched_setaffinity(thread, sizeof cores, &cores) == 0;
}

}  // namespace

std::optional<core_set> exclude_cores(const thread_mark& thread,
                                      const core_set& unwanted) noexcept {
  const std::optional<core_set> usual = cores_of(thread.number);
  const core_set left = usual.value_or(core_set()) & ~unwanted;
  return left.any() && set_cores_of(thread.number, left) ? usual : std::nullopt;
}

std::optional<core_set> own_cores() noexcept { return cores_of(0); }
void set_own_cores(const core_set& cores) noexcept { set_cores_of(0, cores); }

void name_this_thread(const std::string& name) noexcept { prctl(PR_SET_NAME, name.c_str()); }

// One nanosecond is the least: 0 would bring back the default, usually 50 µs.
void wake_punctually() noexcept { prctl(PR_SET_TIMERSLACK, 1UL); }

signals_refused::signals_refused() noexcept {
  sigset_t blocked;
  sigfillset(&blocked);
  for (const int kept : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGPROF}) {
    sigdelset(&blocked, kept);  // for the host's crash handler and profiler
  }
  pthread_sigmask(SIG_BLOCK, &blocked, &before_);
}

signals_refused::~signals_refused() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void after_fork(void (*reset)()) noexcept { pthread_atfork(nullptr, nullptr, reset); }

bool is_another_copy_in_use() noexcept {
  taskscope_copy_in_use.store(1);
  return dl_iterate_phdr(has_another_copy_in_use, nullptr) != 0;
}

thread_exit_hook::thread_exit_hook(void (*at_exit)(void*)) {
  static_assert(std::is_same_v<pthread_key_t, decltype(key_)>);
  if (const int error = pthread_key_create(&key_, at_exit); error != 0) {
    throw std::system_error(error, std::generic_category(), "taskscope: pthread_key_create");
  }
}

void thread_exit_hook::set(void* value) const noexcept { pthread_setspecific(key_, value); }

}  // namespace taskscope::detail::os
