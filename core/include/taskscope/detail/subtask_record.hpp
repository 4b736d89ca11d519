#pragma once

// One subtask is one block of memory: the engine's header, the result, then the callable.

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <taskscope/outcome.hpp>

namespace taskscope::detail {

struct subtask_record;
struct thread_state;
class dependencies;

/// How a subtask ended. The last three are all `unavailable`, and differ in what get() says.
enum class verdict : std::uint8_t { pending, succeeded, failed, cancelled, withdrawn, starved };

constexpr subtask_state public_state(verdict state) noexcept {
  if (state == verdict::succeeded) return subtask_state::success;
  return state == verdict::failed ? subtask_state::failed : subtask_state::unavailable;
}

/// What the engine needs of the user's types. A null function has nothing to do.
struct subtask_ops {
  void (*invoke)(subtask_record&);  // leaves the result in the record, or throws
  void (*destroy_callable)(subtask_record&) noexcept;
  void (*destroy_value)(subtask_record&) noexcept;
  dependencies& (*inputs)(subtask_record&) noexcept;
  std::size_t heap_alignment;  // 0 if the record is pooled
  bool keeps_value;            // false if the joiner takes the result
};

/// One arrow of a task graph, stored with the subtask that it points to.
struct edge {
  subtask_record* source = nullptr;  // the edge holds a reference to it
  edge* next = nullptr;              // among the source's dependents
  dependencies* target = nullptr;
};

struct subtask_record {
  // The layout of `life`.
  static constexpr std::uint32_t locked = 1;
  static constexpr std::uint32_t shared = 2;
  static constexpr std::uint32_t finished = 4;
  static constexpr std::uint32_t reference = 8;

  // The layout of `marks`.
  static constexpr std::uint8_t withdrawn = 1;  // by subtask::cancel()
  static constexpr std::uint8_t has_inputs = 2;
  static constexpr std::uint8_t cautions = withdrawn | has_inputs;  // why it cannot simply start
  // Above those is its size class, if it is *bare*: pooled, and with nothing left to destroy after
  // a success.
  static constexpr std::uint8_t bare_step = 4;

  // fork() fills in the other fields.
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init)
  subtask_record(const subtask_ops& operations, std::uint8_t first_marks) noexcept
      : ops(&operations), marks(first_marks) {}
  subtask_record(const subtask_record&) = delete;
  subtask_record& operator=(const subtask_record&) = delete;
  ~subtask_record() {}  // NOLINT(modernize-use-equals-default): the engine ends `error`

  union {
    subtask_record* next;      // while queued
    std::exception_ptr error;  // once it has ended with anything but success; may be null
  };
  const subtask_ops* ops;
  std::size_t index;
  std::uint64_t scope_id;
  edge* dependents = nullptr;                      // parked until this one has finished
  std::atomic<std::uint32_t> life{2 * reference};  // the engine's and the handle's
  std::atomic<verdict> state{verdict::pending};    // a release store publishes the result
  std::atomic<std::uint8_t> marks;
  std::uint16_t exceptions_at_fork;  // those in flight on the forking thread
};

template <subtask_result T>
struct result_record : subtask_record {
  result_record(const subtask_ops& operations, std::uint8_t first_marks) noexcept
      : subtask_record(operations, first_marks) {}
  ~result_record() {}  // NOLINT(modernize-use-equals-default): the engine ends `value`

  union {
    T value;
  };
};

template <>
struct result_record<void> : subtask_record {
  using subtask_record::subtask_record;
};

/// A thread's pool has blocks of 63 sizes: 32 in steps of `pool_alignment`, and then coarser ones.
inline constexpr std::size_t pool_alignment = 16;
inline constexpr std::size_t size_classes = 64;  // with the unused class 0

constexpr std::size_t size_of_class(std::size_t size_class) noexcept {
  return pool_alignment * (size_class <= 32 ? size_class : 32 + 8 * (size_class - 32));
}

inline constexpr std::size_t largest_pooled = size_of_class(size_classes - 1);

/// The smallest class that holds `size` bytes.
constexpr std::size_t class_of_size(std::size_t size) noexcept {
  const std::size_t steps = (size + pool_alignment - 1) / pool_alignment;
  return steps <= 32 ? steps : 32 + (steps - 32 + 7) / 8;
}

[[nodiscard]] void* allocate_pooled(std::size_t size_class);
[[nodiscard]] void* allocate_unpooled(std::size_t size, std::size_t alignment);
void deallocate_record(void* memory, const subtask_ops& ops) noexcept;

/// A handle without its type. Owns one reference to the record.
struct subtask_link {
  subtask_record* record = nullptr;  // null once moved from
  thread_state* home = nullptr;      // the thread that opened the scope; never freed
};

/// Throws unless the caller may read the record's value now.
void require_value(subtask_record* record, thread_state* home);
[[nodiscard]] std::exception_ptr error_of(subtask_link link);
void withdraw(subtask_link link) noexcept;
void drop(subtask_record& record, thread_state& home) noexcept;

/// The subtasks that one subtask comes after. It keeps their records alive.
class dependencies {
 public:
  dependencies() = default;
  dependencies(const dependencies&) = delete;
  dependencies& operator=(const dependencies&) = delete;
  ~dependencies() = default;

  /// Called by the holder of the edges, before it destroys them.
  void release() noexcept;

  std::span<edge> edges;
  thread_state* home = nullptr;       // null until fork() has taken the references
  subtask_record* subtask = nullptr;  // set when it is parked
  std::atomic<std::size_t> awaited{0};
};

}  // namespace taskscope::detail
