# Hidden symbols are the usual choice for a plugin, and the hard case for exceptions.
add_library(host_workload OBJECT workload.cpp)
target_link_libraries(host_workload PUBLIC taskscope::taskscope)
target_compile_options(host_workload PRIVATE -O0)
set_target_properties(host_workload PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)

taskscope_test_program(hosts child_process.cpp ending.cpp signals.cpp threads.cpp unwinding.cpp)
target_link_libraries(hosts PRIVATE host_workload)
taskscope_use_internals(hosts)

# What these tests show depends on what the process did before, so each gets a process of its own.
function(taskscope_test_each_case source)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} cases REGEX "^TEST_CASE")
  foreach(case IN LISTS cases)
    string(REGEX REPLACE "^TEST_CASE\\(\"([^\"]+)\".*" "\\1" case "${case}")
    # ctest starts the longest tests first, but cannot remember the time of a name with a space.
    string(REGEX REPLACE "[^A-Za-z0-9]+" "_" name "${case}")
    foreach(threads IN LISTS ARGN)
      string(REGEX MATCH "--threads=[0-9]+" flag --threads=${threads})  # none for "cores"
      add_test(NAME hosts.${threads}.${name} COMMAND hosts ${flag} "--test-case=${case}")
      set_tests_properties(hosts.${threads}.${name} PROPERTIES
        TIMEOUT 120 FAIL_REGULAR_EXPRESSION "test cases: +0 ")
    endforeach()
  endforeach()
endfunction()

taskscope_test_each_case(threads.cpp 1 2 8 64)
taskscope_test_each_case(unwinding.cpp 1 2 8)
taskscope_test_each_case(signals.cpp 1 2)
# On more threads than cores the tests run inside an arena, where tbb::finalize cannot.
taskscope_test_each_case(ending.cpp 1 cores)
# The sanitizers' own runtimes do not survive fork() in a process that has threads.
if(NOT "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE}" MATCHES -fsanitize)
  taskscope_test_each_case(child_process.cpp 1 cores)
endif()

add_executable(on_one_cpu on_one_cpu.cpp)
add_test(NAME hosts.one_cpu COMMAND on_one_cpu $<TARGET_FILE:hosts> --source-file=*threads.cpp,*unwinding.cpp)
add_test(NAME hosts.one_cpu.8
  COMMAND on_one_cpu $<TARGET_FILE:hosts> --source-file=*threads.cpp,*unwinding.cpp --threads=8)

# The whole contract at both extremes.
add_test(NAME hosts.contract.one_cpu COMMAND on_one_cpu $<TARGET_FILE:contract>)
add_test(NAME hosts.contract.64 COMMAND contract --threads=64)

# What shows oneTBB to ThreadSanitizer. Test programs get it with their main().
set(tsan_tbb $<$<TARGET_EXISTS:tsan_tbb>:${PROJECT_SOURCE_DIR}/tests/sanitizers/tsan_tbb.cpp>)

add_executable(outside_main outside_main.cpp ${tsan_tbb})
target_link_libraries(outside_main PRIVATE host_workload)
add_test(NAME hosts.outside_main COMMAND outside_main)

add_executable(static_service static_service.cpp ${tsan_tbb})
target_link_libraries(static_service PRIVATE host_workload)
target_compile_options(static_service PRIVATE -O0)
add_test(NAME hosts.static_service COMMAND static_service)
add_test(NAME hosts.static_service.one_cpu COMMAND on_one_cpu $<TARGET_FILE:static_service>)
set_tests_properties(hosts.static_service hosts.static_service.one_cpu PROPERTIES TIMEOUT 120)

# The program links neither taskscope nor oneTBB, so both arrive with the plugin.
add_library(host_plugin MODULE plugin.cpp ${tsan_tbb})
target_link_libraries(host_plugin PRIVATE host_workload)
target_compile_definitions(host_plugin PRIVATE HAS_TSAN_TBB=$<TARGET_EXISTS:tsan_tbb>)
add_executable(plugin_loader plugin_loader.cpp)
target_compile_features(plugin_loader PRIVATE cxx_std_20)
target_link_libraries(plugin_loader PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(plugin_loader PRIVATE -O0)
add_test(NAME hosts.plugin COMMAND plugin_loader $<TARGET_FILE:host_plugin>)

# A program with a static copy of the library loads a plugin that has another.
if(NOT BUILD_SHARED_LIBS)
  add_executable(second_copy second_copy.cpp ${tsan_tbb})
  target_link_libraries(second_copy PRIVATE host_workload ${CMAKE_DL_LIBS})
  add_test(NAME hosts.second_copy COMMAND second_copy $<TARGET_FILE:host_plugin>)
  set_tests_properties(hosts.second_copy PROPERTIES
    PASS_REGULAR_EXPRESSION "^loading\ntaskscope: [^\n]*two copies[^\n]*BUILD_SHARED_LIBS[^\n]*\nboth work")
endif()
set_tests_properties(hosts.plugin PROPERTIES FAIL_REGULAR_EXPRESSION "two copies")

set_tests_properties(hosts.one_cpu hosts.one_cpu.8 hosts.outside_main hosts.plugin PROPERTIES TIMEOUT 120)
