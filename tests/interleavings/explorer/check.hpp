#pragma once

// How a file declares what the explorer is to search.

#include <array>
#include <cstdint>
#include <optional>

namespace model {

enum class suite : bool { quick, slow };

inline namespace extents {

/// A bound counts deviations: switches away from a thread that could go on, and loads that return
/// an older value than the latest. This one is no bound at all.
inline constexpr unsigned exhaustive = ~0U;

/// When a program goes on from before_join().
enum joining : std::uint8_t { at_once, when_others_rest };

struct extent {
  suite when;
  unsigned bound;
  joining form;
};

constexpr extent quick(unsigned bound, joining form = at_once) {
  return {suite::quick, bound, form};
}
constexpr extent slow(unsigned bound, joining form = at_once) { return {suite::slow, bound, form}; }

}  // namespace extents

/// A program that must keep its promise under every schedule within each of the extents.
struct check {
  using extent_list = std::array<std::optional<extent>, 4>;

  check(const char* of_protocol, const char* what, const extent_list& searches, void (*body)());

  const char* protocol;
  const char* promise;
  extent_list searched;
  void (*program)();
  const check* next;
};

enum class method : std::uint8_t {
  naive,    // every order of the steps, and every value that each load could return
  merging,  // the same, but a state that has been seen is not explored again
  reduced,  // see reduction.hpp
};

/// Programs, one for each variant(), in which the reduced search must find just what `reference`
/// does: a failure, or the same outcomes. A deadlock is an outcome here.
struct comparison {
  comparison(const char* what, extent of_reference, method against, unsigned count, void (*body)());

  const char* subject;
  extent within;  // of the reference
  method reference;
  unsigned variants;
  void (*program)();
  const comparison* next;
};

unsigned variant() noexcept;

/// An outcome is the sequence of these that each thread has noted by the end of a run.
void note(std::uint64_t value) noexcept;

/// A joiner's wait multiplies the schedules of whatever runs beside it. A search can leave that
/// out, and then this blocks until no other thread can go on.
void before_join() noexcept;

}  // namespace model
