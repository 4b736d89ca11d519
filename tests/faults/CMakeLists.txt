taskscope_test_program(faults
  programs.cpp requests.cpp thread_creation.cpp throwing_values.cpp throwing_hooks.cpp membarrier.cpp)
# Clang's ThreadSanitizer brings an operator new that cannot be replaced.
if(NOT "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}" MATCHES "-fsanitize=[a-z,]*thread")
  target_sources(faults PRIVATE memory_shortage.cpp allocation.cpp)
  target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
endif()
taskscope_test_on_threads(faults 1 2 8)

# These need a process each: the timer must not be running yet, the pool must have no idle thread,
# and a sandbox is for good.
foreach(threads 1 2)
  add_test(NAME faults.empty_pool.${threads} COMMAND faults --threads=${threads} --no-skip
    "--test-suite=empty pool")
  set_tests_properties(faults.empty_pool.${threads} PROPERTIES TIMEOUT 300)
endforeach()
add_test(NAME faults.no_timer COMMAND faults --threads=1 --no-skip "--test-suite=no timer")
add_test(NAME faults.membarrier_withdrawn COMMAND faults --threads=2 --no-skip
  "--test-suite=membarrier withdrawn")

add_executable(without_membarrier without_membarrier.cpp)
add_test(NAME faults.membarrier_refused COMMAND without_membarrier $<TARGET_FILE:property> --threads=2)

if(TASKSCOPE_PORTABLE)
  add_test(NAME faults.membarrier_fatal COMMAND without_membarrier --fatal $<TARGET_FILE:property> --threads=2)
endif()

set_tests_properties(faults.no_timer faults.membarrier_withdrawn faults.membarrier_refused
  PROPERTIES TIMEOUT 300)
