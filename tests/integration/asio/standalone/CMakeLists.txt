# The same tests on standalone Asio, in one program with those on Boost's.
set_property(DIRECTORY PROPERTY LABELS once)

find_path(ASIO_INCLUDE_DIR asio.hpp REQUIRED)

taskscope_asio_cases(standalone_asio_cases)
target_include_directories(standalone_asio_cases SYSTEM PRIVATE ${ASIO_INCLUDE_DIR})
target_compile_definitions(standalone_asio_cases PRIVATE ON_STANDALONE_ASIO)
# Of two tests with the same file, line and name, doctest would silently run only one.
target_compile_options(standalone_asio_cases
  PRIVATE -fmacro-prefix-map=${PROJECT_SOURCE_DIR}/tests/integration/asio=standalone)
# So that clang-tidy reads the file only once.
set_target_properties(standalone_asio_cases PROPERTIES EXPORT_COMPILE_COMMANDS OFF)

add_executable(both_asios_tests)
target_link_libraries(both_asios_tests
  PRIVATE boost_asio_cases standalone_asio_cases taskscope_test_main)
taskscope_test_on_threads(both_asios_tests 1 2 8)
