# Sanitizers change both stack frames and memory, so these run in the release build alone.
set_property(DIRECTORY PROPERTY LABELS once)

taskscope_test_program(limits gauges.cpp nesting.cpp bursts.cpp sleepers.cpp deadlines.cpp)
taskscope_test_on_threads(limits 1 2)
