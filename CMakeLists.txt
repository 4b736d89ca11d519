cmake_minimum_required(VERSION 3.22)
project(taskscope VERSION 0.1.0 DESCRIPTION "Structured concurrency for C++20 on oneTBB" LANGUAGES CXX)

find_package(Threads REQUIRED)
find_package(TBB 2021.8 REQUIRED)

add_library(taskscope)
add_library(taskscope::taskscope ALIAS taskscope)
target_compile_features(taskscope PUBLIC cxx_std_20)
target_link_libraries(taskscope PUBLIC TBB::tbb Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
# As one translation unit the engine inlines across its files, and builds in a third of the time.
set_target_properties(taskscope PROPERTIES
  POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(taskscope PRIVATE -fno-semantic-interposition)

option(TASKSCOPE_PORTABLE "Use no biased lock and no undeclared part of oneTBB" OFF)
if(TASKSCOPE_PORTABLE)
  target_compile_definitions(taskscope PRIVATE TASKSCOPE_PORTABLE)
endif()

add_subdirectory(core)
add_subdirectory(joiners)

if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests, benchmarks and examples" ON)
endif()
if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
  enable_testing()
  add_subdirectory(integration)
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(docs)
endif()
