# Sanitizers change both stack frames and memory, so these run in the release build alone.
set_property(DIRECTORY PROPERTY LABELS once)

set(topics bursts deadlines idleness nesting sleepers)
list(TRANSFORM topics APPEND .cpp OUTPUT_VARIABLE sources)
taskscope_test_program(limits gauges.cpp overload.cpp ${sources})

# A process for each topic, so that those which wait overlap those which work.
foreach(topic IN LISTS topics)
  foreach(threads 1 2)
    add_test(NAME limits.${topic}.${threads}
      COMMAND limits --threads=${threads} --source-file=*/${topic}.cpp)
    set_tests_properties(limits.${topic}.${threads} PROPERTIES
      TIMEOUT 300 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
  endforeach()
endforeach()

add_test(NAME limits.overload COMMAND limits --threads=2 --source-file=*/overload.cpp)
foreach(kind with without)
  add_test(NAME limits.overload.${kind}_deadlines
    COMMAND limits --threads=2 --no-skip "--test-case=a minute of overload ${kind} deadlines")
  set_tests_properties(limits.overload.${kind}_deadlines PROPERTIES LABELS "once;slow")
endforeach()
set_tests_properties(limits.overload limits.overload.with_deadlines limits.overload.without_deadlines
  PROPERTIES TIMEOUT 300 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
