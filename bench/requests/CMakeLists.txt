find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_executable(request_bench handlers.cpp load.cpp main.cpp workload.cpp)
target_link_libraries(request_bench PRIVATE text_search CLI11::CLI11 fmt::fmt)
set_target_properties(request_bench PROPERTIES UNITY_BUILD ON)
# Nothing in main.cpp is timed.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)

add_test(NAME request_bench_smoke COMMAND request_bench --quick)
set_tests_properties(request_bench_smoke PROPERTIES
  LABELS once WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
