find_package(Boost 1.81 CONFIG REQUIRED)

# Asio is slow to compile, so these tests are one file, and are not optimised.
function(taskscope_asio_cases name)
  add_library(${name} OBJECT ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/async_submit.cpp)
  target_link_libraries(${name} PUBLIC taskscope_test_main taskscope::integration)
  target_compile_options(${name} PRIVATE -O0)
endfunction()

taskscope_asio_cases(boost_asio_cases)
target_link_libraries(boost_asio_cases PRIVATE Boost::headers)

add_executable(asio_tests)
target_link_libraries(asio_tests PRIVATE boost_asio_cases taskscope_test_main)
taskscope_test_on_threads(asio_tests 1 2 8)

add_subdirectory(standalone)
