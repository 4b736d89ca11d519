# The engine's small classes, each alone, on real threads.
taskscope_test_program(engine_parts biased_lock.cpp clock.cpp link_search.cpp
  record_heap.cpp stop_slot.cpp subtask_queue.cpp)
target_include_directories(engine_parts PRIVATE ${PROJECT_SOURCE_DIR}/core/src)
target_compile_definitions(engine_parts PRIVATE $<$<BOOL:${TASKSCOPE_PORTABLE}>:TASKSCOPE_PORTABLE>)
taskscope_test_on_threads(engine_parts 2)
