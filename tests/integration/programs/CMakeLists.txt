# The examples, run as a user runs them.
set_property(DIRECTORY PROPERTY LABELS once)

taskscope_test_program(example_tests
  command_lines.cpp matching.cpp server.cpp server_connections.cpp soak.cpp)
target_link_libraries(example_tests
  PRIVATE text_search taskscope::integration nlohmann_json::nlohmann_json)
target_compile_definitions(example_tests PRIVATE EXAMPLES_FOLDER="$<TARGET_FILE_DIR:server>")
add_dependencies(example_tests search pipeline server)

add_test(NAME example_tests COMMAND example_tests --test-suite-exclude=soak)
add_test(NAME server_soak COMMAND example_tests --test-suite=soak)
set_tests_properties(server_soak PROPERTIES LABELS slow)
foreach(example IN ITEMS search tour pipeline)
  add_test(NAME example.${example} COMMAND ${example} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  # A test that runs in another folder does not get this one's label.
  set_tests_properties(example.${example} PROPERTIES LABELS once)
endforeach()
