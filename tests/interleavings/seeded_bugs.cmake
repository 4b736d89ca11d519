# seeded_bug(protocol name file right wrong): in the explorer's copy of a file of core/src, `right`
# becomes `wrong`, in which SEEDED is true only when that bug is asked for. A test requires one
# of the protocol's exhaustive searches to find it. If `right` is no longer in the file, that test
# fails: renew it here.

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
seeded_bug(claim_and_steal thief_takes_no_lock scheduling/stealing.cpp
  "const thread_guard guard(*scope.thread);"
  "std::optional<thread_guard> guard; if (!SEEDED) guard.emplace(*scope.thread);")
seeded_bug(claim_and_steal batch_keeps_only_its_first scheduling/stealing.cpp
  "batch.push_back(record);"
  "if (!SEEDED || batch.empty()) batch.push_back(record);")

seeded_bug(sleep_and_wake sleep_wipes_a_raise platform/wake_signal.hpp
  "if (!change(quiet, sleeping)) return;"
  "if (SEEDED) state_ = sleeping; else if (!change(quiet, sleeping)) return;")
seeded_bug(sleep_and_wake last_guest_wakes_nobody model/guest.cpp
  "wake.deliver();"
  "if (!SEEDED) wake.deliver();")
seeded_bug(sleep_and_wake runner_asks_no_attention scheduling/runner.cpp
  "source.attention = true;"
  "if (!SEEDED) source.attention = true;")
seeded_bug(sleep_and_wake watcher_forgets_a_station scheduling/runner.cpp
  "lookout_.sign_off())"
  "lookout_.sign_off(); source != nullptr && !SEEDED)")
seeded_bug(sleep_and_wake lingerer_never_comes scheduling/runner.cpp
  "lookout_.is_watching()"
  "(!SEEDED && lookout_.is_watching())")
seeded_bug(sleep_and_wake room_wakes_nobody scheduling/completion.cpp
  "scope.wants_room.load()"
  "(!SEEDED && scope.wants_room.load())")
seeded_bug(sleep_and_wake joiner_asks_no_attention scheduling/waiting.cpp
  "next.outlet->attention = true;"
  "if (!SEEDED) next.outlet->attention = true;")
seeded_bug(sleep_and_wake fork_fills_no_vacancy scheduling/station.cpp
  "root.vacancies.any()"
  "(!SEEDED && root.vacancies.any())")

seeded_bug(cancellation opener_ignores_its_parent calls/opening.cpp
  "follow_parent(node, from);"
  "if (!SEEDED) follow_parent(node, from);")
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
  "apply(record, lock_shared(record), change)"
  "apply(record, SEEDED ? record.life.load() : lock_shared(record), change)")

seeded_bug(graph_parking parks_on_a_finished_source scheduling/graph.cpp
  "if ((life & subtask_record::finished) != 0) return life;"
  "if (!SEEDED && (life & subtask_record::finished) != 0) return life;")
seeded_bug(graph_parking sources_count_without_order scheduling/graph.cpp
  "target.awaited.fetch_sub(1, std::memory_order_acq_rel)"
  "(SEEDED ? target.awaited.fetch_sub(1, std::memory_order_relaxed)\
           : target.awaited.fetch_sub(1, std::memory_order_acq_rel))")

seeded_bug(timer timer_pins_nothing cancelling/timer.cpp
  "const pin pinned(node);"
  "std::optional<pin> pinned; if (!SEEDED) pinned.emplace(node);")
seeded_bug(timer join_leaves_its_alarm calls/joining.cpp
  "remove_alarm(node);"
  "if (!SEEDED) remove_alarm(node);")
seeded_bug(timer earlier_deadline_wakes_nobody cancelling/timer.cpp
  "changed_.notify_one();"
  "if (!SEEDED) changed_.notify_one();")
