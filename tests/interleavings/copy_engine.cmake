# cmake -DFROM=core/src -DTO=folder -P copy_engine.cmake
# Writes the explorer's copy of the engine: the real files, with the few changes below and the
# seeded bugs, and engine.cpp, which includes all but os.cpp.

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
replace(platform/build_mode.hpp "portable = true" "portable = false")
replace(platform/build_mode.hpp "#ifdef TASKSCOPE_ASAN" "#if 1")
replace(platform/build_mode.hpp "__asan_poison_memory_region" "model::poison")
replace(platform/build_mode.hpp "__asan_unpoison_memory_region" "model::unpoison")
replace(platform/spin_lock.hpp "void spin_until(Condition done) noexcept {"
  "void spin_until(Condition done) noexcept { return model::spin_until(done);")
replace(platform/spin_lock.hpp "void lock() noexcept {" "void lock() noexcept { model::expect(&word_, 0);")
replace(platform/biased_lock.cpp "locks_before_bias = " "locks_before_bias = 2 + 0 * ")
# The explorer's threads take turns with one block of thread_local variables.
replace(platform/tbb_bridge.cpp "&thread_marker" "model::thread_name()")
include(${CMAKE_CURRENT_LIST_DIR}/seeded_bugs.cmake)

set(unit "")
foreach(name IN LISTS names)
  file(WRITE ${TO}/${name} "#include \"model.hpp\"\n#line 1\n${text_of_${name}}")
  if(name MATCHES "\\.cpp$" AND NOT name STREQUAL platform/os.cpp)
    string(APPEND unit "#include \"${name}\"\n")
  endif()
endforeach()
file(WRITE ${TO}/engine.cpp "${unit}")
