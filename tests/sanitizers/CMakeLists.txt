string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
set(flags "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}")

# Runs one test case of `planted`, and passes if the sanitizer reports its fault.
function(expect_report name test_case report)
  add_test(NAME planted.${name} COMMAND planted --threads=8 "--test-case=${test_case}")
  set_tests_properties(planted.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${report}" TIMEOUT 300)
endfunction()

if(flags MATCHES "-fsanitize=[a-z,]*thread")
  # Every test program is built as the manual tells users to build theirs.
  add_library(tsan_tbb OBJECT tsan_tbb.cpp)
  target_link_libraries(tsan_tbb PRIVATE taskscope::taskscope)
  target_link_libraries(taskscope_test_main INTERFACE $<TARGET_OBJECTS:tsan_tbb> ${CMAKE_DL_LIBS})

  taskscope_test_program(race_free race_free.cpp race_free_pipelines.cpp)
  taskscope_test_on_threads(race_free 2 8)

  taskscope_test_program(planted planted_races.cpp)
  set(report "SUMMARY: ThreadSanitizer: data race [^\n]*planted_races.cpp")
  expect_report(siblings "*two subtasks*" "${report}")
  expect_report(owner "*its owner*" "${report}")
  expect_report(algorithm "*TBB algorithm*" "${report}")
  expect_report(parallel_filter "*parallel filter*" "${report}")
  expect_report(serial_filters "*serial filters*" "${report}")
elseif(flags MATCHES "-fsanitize=[a-z,]*address")
  taskscope_test_program(planted planted_uses_after_free.cpp)
  set(report "SUMMARY: AddressSanitizer: use-after-poison [^\n]*planted_uses_after_free.cpp")
  expect_report(result "*a result*" "${report}")
  expect_report(capture "*a capture*" "${report}")
  expect_report(other_thread "*another thread*" "${report}")
endif()
