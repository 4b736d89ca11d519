find_package(doctest REQUIRED)

add_library(taskscope_test_main OBJECT support/main.cpp)
target_link_libraries(taskscope_test_main PUBLIC taskscope::taskscope doctest::doctest)
target_include_directories(taskscope_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(taskscope_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

# A doctest program. Its tests spend their time in the library, so they are built for a quick
# compile: lightly optimised, and several files at a time.
function(taskscope_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE taskscope_test_main)
  # At -Og, g++ 12 takes the constructor of std::stop_source for a read of an uninitialised object.
  target_compile_options(${name} PRIVATE -Og $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
endfunction()

# Lets a program include the engine's own headers.
function(taskscope_use_internals name)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/core/src)
  target_compile_definitions(${name} PRIVATE $<$<BOOL:${TASKSCOPE_PORTABLE}>:TASKSCOPE_PORTABLE>)
endfunction()

# Runs a program's tests with TBB set to each of the given numbers of threads.
function(taskscope_test_on_threads name)
  foreach(threads IN LISTS ARGN)
    add_test(NAME ${name}.${threads} COMMAND ${name} --threads=${threads})
    set_tests_properties(${name}.${threads} PROPERTIES TIMEOUT 300)
  endforeach()
endfunction()

# What the presets with another compiler, sanitizer or oneTBB build: the folders not labelled `once`.
add_custom_target(repeated_tests)
function(taskscope_repeat folder)
  get_directory_property(labels DIRECTORY ${folder} LABELS)
  if(once IN_LIST labels)
    return()
  endif()
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(excluded ${target} EXCLUDE_FROM_ALL)
    if(NOT excluded)
      add_dependencies(repeated_tests ${target})
    endif()
  endforeach()
  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    taskscope_repeat(${child})
  endforeach()
endfunction()

file(GLOB topics CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(topic IN LISTS topics)
  cmake_path(GET topic PARENT_PATH folder)
  add_subdirectory(${folder})
  taskscope_repeat(${folder})
endforeach()
