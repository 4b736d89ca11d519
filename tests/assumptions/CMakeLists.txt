# The facts about oneTBB, the C++ runtime and Linux that the engine rests on. If one fails on a new
# system, the engine is not safe there.
taskscope_test_program(assumptions
  cxx_runtime.cpp linux_clocks.cpp linux_memory.cpp linux_threads.cpp
  tbb_arenas.cpp tbb_contexts.cpp tbb_waits.cpp)
taskscope_use_internals(assumptions)
taskscope_test_on_threads(assumptions 2)
