cmake_minimum_required(VERSION 3.22)
project(taskscope VERSION 0.1.0 DESCRIPTION "Structured concurrency for C++20 on oneTBB" LANGUAGES CXX)

include(cmake/requirements.cmake)
taskscope_find_requirements(problem)
if(problem)
  message(FATAL_ERROR "${problem}")
endif()

# Inside another project, BUILD_TESTING and the build type are that project's business.
set(developing OFF)
if(PROJECT_IS_TOP_LEVEL)
  option(BUILD_TESTING "Build the tests, benchmarks and examples" ON)
  set(developing ${BUILD_TESTING})
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set_property(CACHE CMAKE_BUILD_TYPE PROPERTY VALUE Release)
  endif()
endif()
option(TASKSCOPE_INTEGRATION "Build taskscope::integration, on spdlog and nlohmann-json" OFF)
option(TASKSCOPE_INSTALL "Add taskscope's install rules" ${PROJECT_IS_TOP_LEVEL})
option(TASKSCOPE_PORTABLE "Use a plain lock in place of the one that needs membarrier()" OFF)

# The presets make warnings fatal. One that only a newer compiler gives must not stop a first build.
if(developing AND NOT "${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}" MATCHES "^(GNU 12|Clang 16)")
  add_compile_options(-Wno-error)
endif()

add_library(taskscope)
add_library(taskscope::taskscope ALIAS taskscope)
target_compile_features(taskscope PUBLIC cxx_std_20)
target_link_libraries(taskscope PUBLIC TBB::tbb Threads::Threads PRIVATE ${CMAKE_DL_LIBS})
# As one translation unit the engine inlines across its files, and builds in a third of the time.
set_target_properties(taskscope PROPERTIES
  POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Vectorised copies of a few pointers read them back in wider loads than wrote them, which stalls.
target_compile_options(taskscope PRIVATE -fno-semantic-interposition -fno-tree-slp-vectorize -fno-plt)
if(TASKSCOPE_PORTABLE)
  target_compile_definitions(taskscope PRIVATE TASKSCOPE_PORTABLE)
endif()

add_subdirectory(core)
add_subdirectory(joiners)

if(developing)
  enable_testing()
endif()
if(TASKSCOPE_INTEGRATION OR developing)
  add_subdirectory(integration)
endif()
if(developing)
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(docs)
  # The presets that repeat the tests under another compiler or oneTBB build only tests/.
  set_property(DIRECTORY bench APPEND PROPERTY LABELS once)
  set_property(DIRECTORY docs APPEND PROPERTY LABELS once)
endif()
if(TASKSCOPE_INSTALL)
  include(cmake/install.cmake)
endif()
