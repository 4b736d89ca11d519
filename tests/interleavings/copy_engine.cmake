# cmake -DFROM=core/src -DTO=folder -P copy_engine.cmake
# Writes the explorer's copy of the engine: the real files, with the few changes below and the
# seeded bugs, and engine.cpp, which includes all but os/system.cpp.

file(GLOB_RECURSE names RELATIVE ${FROM} ${FROM}/*)
foreach(name IN LISTS names)
  file(READ ${FROM}/${name} text_of_${name})
endforeach()

function(replace name before after)
  string(FIND "${text_of_${name}}" "${before}" position)
  if(position EQUAL -1)
    message(WARNING "core/src/${name} no longer has `${before}`, so the checks that need it fail.")
  endif()
  string(REPLACE "${before}" "${after}" changed "${text_of_${name}}")
  set(text_of_${name} "${changed}" PARENT_SCOPE)
endfunction()

function(seeded_bug protocol bug name right wrong)
  string(REPLACE SEEDED "model::seeded(\"${bug}\")" wrong "${wrong}")
  replace(${name} "${right}" "${wrong}")
  set(text_of_${name} "${text_of_${name}}" PARENT_SCOPE)
endfunction()

# The instrumentation is ThreadSanitizer's, but the explorer does see membarrier().
replace(os/build_mode.hpp "plain_locks_only = true" "plain_locks_only = false")
replace(os/build_mode.hpp "#ifdef TASKSCOPE_ASAN" "#if 1")
replace(os/build_mode.hpp "__asan_poison_memory_region" "model::poison")
replace(os/build_mode.hpp "__asan_unpoison_memory_region" "model::unpoison")
replace(os/spin_lock.hpp "void spin_until(Condition done) noexcept {"
  "void spin_until(Condition done) noexcept { return model::spin_until(done);")
replace(os/spin_lock.hpp "void lock() noexcept {" "void lock() noexcept { model::expect(&word_, 0);")
replace(os/biased_lock.cpp "locks_before_bias = " "locks_before_bias = 2 + 0 * ")
# A joiner spins for one round before it sleeps. More rounds would only repeat the same steps.
replace(sched/waiting.cpp "longest_spin = 64us" "longest_spin = shortest_rest")
# A service's timer would tick for as long as a thread is held back, and would hide a lost wake-up.
replace(sched/core_watch.cpp "if (is_watched_) return;" "return;")
replace(service/reaper.cpp "alarm_.try_set(" "if (false) alarm_.try_set(")
replace(service/scheduler.cpp "timer_keeper_.set(" "if (false) timer_keeper_.set(")
replace(tbb/outermost_loop.cpp "2 * depth_of_a_loop()" "4096")
replace(os/before_exit.hpp "std::atexit(" "(")
# The explorer's threads are coroutines on one real thread.
foreach(name tbb/bridge.cpp tbb/runner.cpp)
  replace(${name} "std::this_thread::get_id()" "model::thread_id()")
endforeach()
include(${CMAKE_CURRENT_LIST_DIR}/seeded_bugs.cmake)

set(unit "")
foreach(name IN LISTS names)
  file(WRITE ${TO}/${name} "#include \"model.hpp\"\n#line 1\n${text_of_${name}}")
  if(name MATCHES "\\.cpp$" AND NOT name STREQUAL os/system.cpp)
    string(APPEND unit "#include \"${name}\"\n")
  endif()
endforeach()
file(WRITE ${TO}/engine.cpp "${unit}")
