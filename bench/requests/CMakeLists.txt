find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)

add_executable(request_bench load.cpp main.cpp mixes.cpp overheads.cpp servers.cpp workload.cpp)
target_link_libraries(request_bench PRIVATE text_search CLI11::CLI11 fmt::fmt)
set_target_properties(request_bench PROPERTIES UNITY_BUILD ON)
# Nothing in main.cpp is timed.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)

add_executable(request_simulation mixes.cpp simulation.cpp)
target_link_libraries(request_simulation PRIVATE taskscope::taskscope fmt::fmt)
target_include_directories(request_simulation PRIVATE ${PROJECT_SOURCE_DIR}/core/src)

add_test(NAME request_bench_smoke COMMAND request_bench docs --seconds=0.01 --rounds=1)
set_tests_properties(request_bench_smoke PROPERTIES
  LABELS once WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
