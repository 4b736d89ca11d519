find_package(benchmark REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Taskflow 4 QUIET)

file(GLOB sources CONFIGURE_DEPENDS harness/*.cpp rows/*.cpp)
add_executable(taskscope_bench main.cpp ${sources})
target_include_directories(taskscope_bench PRIVATE .)
target_link_libraries(taskscope_bench PRIVATE taskscope::taskscope benchmark::benchmark CLI11::CLI11)
set_target_properties(taskscope_bench PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# g++ stops inlining once a unit has grown by 40%, which would slow whichever side came last.
# Version 12 also sees an overlap in std::string's concatenation where there is none.
target_compile_options(taskscope_bench PRIVATE
  "$<$<CXX_COMPILER_ID:GNU>:--param=inline-unit-growth=200;-Wno-restrict>")
# Nothing in main.cpp is timed, and optimising the argument parser would triple its build time.
set_source_files_properties(main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)

# The compile-time row runs this build's compiler, with this build's headers.
file(GENERATE OUTPUT compile_flags CONTENT
  "-std=c++20 \"-I$<JOIN:$<TARGET_PROPERTY:taskscope,INCLUDE_DIRECTORIES>,\" \"-I>\"\n")
target_compile_definitions(taskscope_bench PRIVATE
  BENCH_COMPILER="${CMAKE_CXX_COMPILER}"
  BENCH_COMPILE_FLAGS="${CMAKE_CURRENT_BINARY_DIR}/compile_flags"
  BENCH_COMPILED_FILES="${CMAKE_CURRENT_SOURCE_DIR}/compiled")

if(Taskflow_FOUND)
  target_link_libraries(taskscope_bench PRIVATE Taskflow::Taskflow)
  target_compile_definitions(taskscope_bench PRIVATE BENCH_WITH_TASKFLOW)
endif()

add_test(NAME bench_smoke COMMAND taskscope_bench --quick)
set_tests_properties(bench_smoke PROPERTIES LABELS once TIMEOUT 300)

if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/requests/CMakeLists.txt)
  add_subdirectory(requests)
endif()
