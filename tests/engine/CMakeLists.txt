# The engine's small classes, each alone, on real threads.
taskscope_test_program(engine_parts batch_sizer.cpp biased_lock.cpp clock.cpp link_search.cpp
  record_heap.cpp size_gauge.cpp stop_slot.cpp subtask_queue.cpp turn_policy.cpp)
taskscope_use_internals(engine_parts)
taskscope_test_on_threads(engine_parts 2)

taskscope_test_program(many_cores many_cores.cpp service_lock.cpp)
taskscope_use_internals(many_cores)
taskscope_test_on_threads(many_cores 32)
