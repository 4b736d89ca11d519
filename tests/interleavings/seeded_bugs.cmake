# seeded_bug(protocol name file right wrong): in the explorer's copy of a file of core/src, `right`
# becomes `wrong`, in which SEEDED is true only when that bug is asked for. A test requires one
# of the protocol's exhaustive searches to find it. If `right` is no longer in the file, that test
# fails: renew it here.

seeded_bug(biased_lock no_kernel_fence os/biased_lock.cpp
  "    fence();"
  "if (!SEEDED) fence();")
seeded_bug(biased_lock relaxed_unlock os/biased_lock.hpp
  "held->store(0, std::memory_order_release);"
  "SEEDED ? held->store(0, std::memory_order_relaxed) : held->store(0, std::memory_order_release);")
seeded_bug(biased_lock any_fence_will_do os/biased_lock.cpp
  "made.fetch_add(1, std::memory_order_relaxed)"
  "(SEEDED ? 0 : made.fetch_add(1, std::memory_order_relaxed))")

seeded_bug(claim_and_steal join_ignores_holds api/joining.cpp
  "scope.holds() == 0"
  "SEEDED || scope.holds() == 0")
seeded_bug(claim_and_steal fork_after_the_last_look tree/scope_node.hpp
  "if (!is_live() || sealed_) return false;"
  "if (!SEEDED && (!is_live() || sealed_)) return false;")
seeded_bug(claim_and_steal thief_takes_no_lock sched/stealing.cpp
  "const thread_guard guard(*scope.thread);"
  "std::optional<thread_guard> guard; if (!SEEDED) guard.emplace(*scope.thread);")
seeded_bug(claim_and_steal batch_keeps_only_its_first sched/stolen_batch.cpp
  "batch.push_back(record);"
  "if (!SEEDED || batch.empty()) batch.push_back(record);")

seeded_bug(sleep_and_wake sleep_wipes_a_raise tree/wake_signal.hpp
  "if (!change(quiet, sleeping)) return;"
  "if (SEEDED) state_ = sleeping; else if (!change(quiet, sleeping)) return;")
seeded_bug(sleep_and_wake last_helper_wakes_nobody sched/stealing.cpp
  "wake.deliver();"
  "if (!SEEDED) wake.deliver();")
seeded_bug(sleep_and_wake thief_asks_for_no_notice tree/steal_point.hpp
  "state::idle);\n    needs_notify_ = true;"
  "state::idle); if (!SEEDED) needs_notify_ = true;")
seeded_bug(sleep_and_wake watcher_forgets_a_steal_point sched/thief.cpp
  "arrive_at(backoff_.sign_off(), true))"
  "arrive_at(backoff_.sign_off(), true); point != nullptr && !SEEDED)")
seeded_bug(sleep_and_wake lingerer_never_comes sched/thief.cpp
  "backoff_.is_watching()"
  "(!SEEDED && backoff_.is_watching())")
seeded_bug(sleep_and_wake room_wakes_nobody sched/completion.cpp
  "scope.wants_room.load()"
  "(!SEEDED && scope.wants_room.load())")
seeded_bug(sleep_and_wake joiner_asks_for_no_notice sched/helping.cpp
  "runs.offers->ask_for_notice();"
  "if (!SEEDED) runs.offers->ask_for_notice();")
seeded_bug(sleep_and_wake fork_starts_no_spare sched/spare_demand.hpp
  "is_listing_.load()"
  "(!SEEDED && is_listing_.load())")
seeded_bug(sleep_and_wake hook_passes_no_turn sched/hook_turn.hpp
  "next->signal.raise();"
  "{ if (!SEEDED) next->signal.raise(); }")

seeded_bug(cancellation opener_ignores_its_parent api/opening.cpp
  "if (may_pass_down(from))"
  "if (!SEEDED && may_pass_down(from))")
seeded_bug(cancellation general_opener_ignores_its_parent api/opening.hpp
  "follow_parent(node);"
  "if (!SEEDED) follow_parent(node);")
seeded_bug(cancellation guest_leaves_while_pinned tree/guest.cpp
  "guard.wait_for_zero(pins);"
  "if (!SEEDED) guard.wait_for_zero(pins);")
seeded_bug(cancellation join_ends_while_pinned cancel/cancellation.cpp
  "guard.wait_for_zero(scope.pins);"
  "if (!SEEDED) guard.wait_for_zero(scope.pins);")
seeded_bug(cancellation lane_stays_withdrawn sched/execution.hpp
  "here.source.withdrawn.store((cautions & subtask_record::withdrawn) != 0,"
  "if (!SEEDED || cautions != 0) here.source.withdrawn.store((cautions & subtask_record::withdrawn) != 0,")

seeded_bug(handle_and_completion shared_record_has_no_guard tree/record_life.hpp
  "apply(record, lock_shared(record), change)"
  "apply(record, SEEDED ? record.life.load() : lock_shared(record), change)")

seeded_bug(graph_parking parks_on_a_finished_source sched/graph.cpp
  "if ((life & subtask_record::finished) != 0) return life;"
  "if (!SEEDED && (life & subtask_record::finished) != 0) return life;")
seeded_bug(graph_parking sources_count_without_order sched/graph.cpp
  "target.awaited.fetch_sub(1, std::memory_order_acq_rel)"
  "(SEEDED ? target.awaited.fetch_sub(1, std::memory_order_relaxed)\
           : target.awaited.fetch_sub(1, std::memory_order_acq_rel))")

seeded_bug(timer timer_pins_nothing cancel/cancellation.cpp
  "const pin pinned(scope);"
  "const pin pinned(SEEDED ? nullptr : scope);")
seeded_bug(timer join_leaves_its_deadline cancel/cancellation.cpp
  "joined);\n  forget_deadline(scope);"
  "joined); if (!SEEDED) forget_deadline(scope);")
seeded_bug(timer earlier_deadline_wakes_nobody os/alarm.cpp
  "changed_.notify_one();"
  "if (!SEEDED) changed_.notify_one();")

seeded_bug(service ticket_is_ready_without_order service/request.cpp
  "subtask_state::success, std::memory_order_release)"
  "subtask_state::success, SEEDED ? std::memory_order_relaxed : std::memory_order_release)")
seeded_bug(service start_misses_a_cancel service/request.cpp
  "if (is_cancelled()) return detail::cancel("
  "if (!SEEDED && is_cancelled()) return detail::cancel(")
seeded_bug(service begun_request_is_withdrawn service/scheduler.cpp
  "if (!asked.is_in_queue) return;"
  "if (!SEEDED && !asked.is_in_queue) return;")
seeded_bug(service waiter_keeps_its_core sched/turn_holder.cpp
  "turns_.give_up(turn_);\n  if (kind == wait_kind::declared)"
  "if (!SEEDED) turns_.give_up(turn_); if (kind == wait_kind::declared)")
