file(GLOB topics CONFIGURE_DEPENDS *.cpp)
taskscope_test_program(services ${topics})
set_target_properties(services PROPERTIES UNITY_BUILD_BATCH_SIZE 5)
target_compile_definitions(services PRIVATE $<$<BOOL:${TASKSCOPE_PORTABLE}>:TASKSCOPE_PORTABLE>)
taskscope_test_on_threads(services 1 2 8)

add_test(NAME services.one_cpu COMMAND on_one_cpu $<TARGET_FILE:services>)
# Here TBB's workers meet their first request while they are waiting inside another.
add_test(NAME services.new_workers COMMAND services --threads=2 "--test-case=no request starts on top*")
set_tests_properties(services.one_cpu services.new_workers PROPERTIES
  TIMEOUT 300 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
