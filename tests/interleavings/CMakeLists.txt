# The real engine under a scheduler that tries every interleaving of small programs.
#
# explorer/   runs threads as coroutines, searches their schedules, and models the C++ memory model.
#             It fails a check on a broken promise, a deadlock, a data race or a use after free.
# stand_ins/  take the place of Linux and of libtbb.
# *.cpp       hold the checks, one file for each protocol; reduction.cpp checks the explorer itself.
#
# Each check lists its searches (explorer/check.hpp), and the output says which were exhaustive and
# which bounded. The size of an exhaustive search depends on the engine: one more lock on a thief's
# path can multiply it by five.
#
# Not explored: options::arena and options::threads, TBB algorithms inside subtasks, loads that see
# a store which comes later in the run, and a compare-exchange that fails on an old value.
# Clang 16 leaves some fields of local objects uninstrumented, so g++ finds more races.

set_property(DIRECTORY PROPERTY LABELS once)
add_compile_options(-fno-sanitize=all -O2 -g1)

set(core ${PROJECT_SOURCE_DIR}/core)
set(copy ${CMAKE_CURRENT_BINARY_DIR}/engine)
file(GLOB_RECURSE engine_files CONFIGURE_DEPENDS ${core}/src/*)
add_custom_command(OUTPUT ${copy}/engine.cpp
  COMMAND ${CMAKE_COMMAND} -DFROM=${core}/src -DTO=${copy}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/copy_engine.cmake
  DEPENDS ${engine_files} copy_engine.cmake seeded_bugs.cmake)

add_library(interleavings_engine OBJECT ${copy}/engine.cpp)
set_target_properties(interleavings_engine PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_link_libraries(interleavings_engine PUBLIC TBB::tbb)
target_compile_features(interleavings_engine PUBLIC cxx_std_20)
target_compile_definitions(interleavings_engine PUBLIC NDEBUG
  PRIVATE $<$<BOOL:${TASKSCOPE_TBB_HAS_CHILD_FLAG}>:TASKSCOPE_TBB_HAS_CHILD_FLAG>)
target_compile_options(interleavings_engine PUBLIC -O1 -fsanitize=thread PRIVATE -w)
# core/src comes last, for tools that read these files before the copy has been made.
target_include_directories(interleavings_engine PUBLIC explorer stand_ins ${core}/include
  ${PROJECT_SOURCE_DIR}/joiners/include ${copy} ${core}/src)

set(protocols biased_lock claim_and_steal sleep_and_wake cancellation handle_and_completion
  graph_parking timer service reduction)
list(TRANSFORM protocols APPEND .cpp OUTPUT_VARIABLE checks)
add_library(interleavings_checks OBJECT ${checks} stand_ins/linux.cpp stand_ins/onetbb.cpp)
target_link_libraries(interleavings_checks PRIVATE interleavings_engine)
target_compile_options(interleavings_checks PRIVATE -fno-access-control)
set_target_properties(interleavings_checks PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_dependencies(interleavings_checks interleavings_engine)
set_source_files_properties(${checks} PROPERTIES OBJECT_DEPENDS ${copy}/engine.cpp)

add_executable(interleavings explorer/instrumentation.cpp explorer/memory.cpp
  explorer/main.cpp explorer/reduction.cpp explorer/scheduler.cpp explorer/search.cpp
  $<TARGET_OBJECTS:interleavings_engine> $<TARGET_OBJECTS:interleavings_checks>)
set_target_properties(interleavings PROPERTIES UNITY_BUILD ON)
target_compile_features(interleavings PRIVATE cxx_std_20)
target_link_libraries(interleavings PRIVATE TBB::tbb)
target_link_options(interleavings PRIVATE -fno-sanitize=all -no-pie)

foreach(protocol IN LISTS protocols)
  add_test(NAME interleavings.${protocol} COMMAND interleavings quick ${protocol})
endforeach()
list(REMOVE_ITEM protocols biased_lock timer)  # all their searches are quick
foreach(protocol IN LISTS protocols)
  add_test(NAME interleavings.${protocol}.slow COMMAND interleavings slow ${protocol})
  set_tests_properties(interleavings.${protocol}.slow PROPERTIES LABELS slow)
endforeach()

function(seeded_bug protocol bug)
  add_test(NAME interleavings.${protocol}.finds.${bug}
    COMMAND interleavings find ${protocol} ${bug})
endfunction()
include(seeded_bugs.cmake)
