find_package(spdlog 1.10 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)

add_library(taskscope_integration src/dot.cpp src/json.cpp src/logging.cpp src/trace.cpp)
add_library(taskscope::integration ALIAS taskscope_integration)
target_include_directories(taskscope_integration
  PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
# nlohmann-json is all headers and shows in none of ours, so an installed package does not need it.
target_link_libraries(taskscope_integration
  PUBLIC taskscope::taskscope spdlog::spdlog
  PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_target_properties(taskscope_integration PROPERTIES
  EXPORT_NAME integration POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON)

if(developing)
  add_subdirectory(examples)
endif()
