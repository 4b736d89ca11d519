# seeded_bug(protocol name file right wrong): in the explorer's copy of a file of core/src, `right`
# becomes `wrong`, in which SEEDED is true only when that bug is asked for. A test requires the
# protocol's checks to find it. If `right` is no longer in the file, that test fails: renew it here.

seeded_bug(biased_lock no_kernel_fence platform/biased_lock.cpp
  "os::fence_other_threads();"
  "if (!SEEDED) os::fence_other_threads();")
seeded_bug(biased_lock relaxed_unlock platform/biased_lock.hpp
  "held->store(0, std::memory_order_release);"
  "SEEDED ? held->store(0, std::memory_order_relaxed) : held->store(0, std::memory_order_release);")

seeded_bug(claim_and_steal join_ignores_holds calls/joining.cpp
  "node.holds.load(std::memory_order_relaxed) == 0"
  "SEEDED || node.holds.load(std::memory_order_relaxed) == 0")
seeded_bug(claim_and_steal fork_after_the_last_look calls/forking.cpp
  "if (!scope.is_live() || scope.sealed) return false;"
  "if (!SEEDED && (!scope.is_live() || scope.sealed)) return false;")

seeded_bug(sleep_and_wake sleep_wipes_a_raise platform/wake_signal.hpp
  "if (!change(quiet, sleeping)) return;"
  "if (SEEDED) state_ = sleeping; else if (!change(quiet, sleeping)) return;")
seeded_bug(sleep_and_wake runner_asks_no_attention scheduling/runner.cpp
  "source.attention = true;"
  "if (!SEEDED) source.attention = true;")
seeded_bug(sleep_and_wake watcher_forgets_a_station scheduling/runner.cpp
  "visit_station(self, *other, result);"
  "if (!SEEDED) visit_station(self, *other, result);")
seeded_bug(sleep_and_wake room_wakes_nobody scheduling/completion.cpp
  "scope.wants_room.load()"
  "(!SEEDED && scope.wants_room.load())")
seeded_bug(sleep_and_wake joiner_asks_no_attention scheduling/waiting.cpp
  "next.outlet().attention = true;"
  "if (!SEEDED) next.outlet().attention = true;")
seeded_bug(sleep_and_wake fork_fills_no_vacancy scheduling/station.cpp
  "root.vacancies.any()"
  "(!SEEDED && root.vacancies.any())")

seeded_bug(cancellation opener_ignores_its_parent calls/opening.cpp
  "follow_parent(node);"
  "if (!SEEDED) follow_parent(node);")
seeded_bug(cancellation guest_leaves_while_pinned model/guest.cpp
  "guard.wait_for_zero(pins);"
  "if (!SEEDED) guard.wait_for_zero(pins);")
seeded_bug(cancellation join_ends_while_pinned calls/joining.cpp
  "guard.wait_for_zero(node.pins);"
  "if (!SEEDED) guard.wait_for_zero(node.pins);")
seeded_bug(cancellation lane_stays_withdrawn scheduling/execution.hpp
  "here.withdrawn.store(false, std::memory_order_relaxed);"
  "if (!SEEDED) here.withdrawn.store(false, std::memory_order_relaxed);")

seeded_bug(handle_and_completion shared_record_has_no_guard model/record_life.hpp
  "change(lock_shared(record))"
  "change(SEEDED ? record.life.load() : lock_shared(record))")

seeded_bug(graph_parking parks_on_a_finished_source scheduling/graph.cpp
  "if ((life & subtask_record::finished) != 0) return life;"
  "if (!SEEDED && (life & subtask_record::finished) != 0) return life;")
