find_package(nlohmann_json REQUIRED)

taskscope_test_program(integration_tests formats.cpp logging.cpp scope_path_flag.cpp trace.cpp)
target_link_libraries(integration_tests PRIVATE taskscope::integration nlohmann_json::nlohmann_json)
taskscope_test_on_threads(integration_tests 1 2 8)

add_subdirectory(asio)
add_subdirectory(programs)
