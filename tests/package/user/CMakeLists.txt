# A user's project. It fetches taskscope from REPOSITORY if that is set, and else finds it.
cmake_minimum_required(VERSION 3.22)
project(user CXX)

set(CMAKE_CXX_STANDARD 11)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

if(REPOSITORY)
  include(CTest)  # the user's BUILD_TESTING is on, which must not bring in taskscope's tests
  include(FetchContent)
  FetchContent_Declare(taskscope GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(taskscope)
else()
  find_package(taskscope ${VERSION} REQUIRED ${COMPONENTS})
endif()

add_executable(handler handler.cpp)
target_link_libraries(handler PRIVATE taskscope::taskscope)

if(TARGET taskscope::integration)
  add_executable(inspector inspector.cpp)
  target_link_libraries(inspector PRIVATE taskscope::integration)
endif()

if(HEADERS)
  file(GLOB_RECURSE headers ${HEADERS}/*.hpp)
  list(FILTER headers EXCLUDE REGEX "/(detail|parts)/")
  add_library(headers OBJECT)
  foreach(header IN LISTS headers)
    string(MAKE_C_IDENTIFIER ${header} name)
    file(CONFIGURE OUTPUT ${name}.cpp CONTENT "#include \"${header}\"\n")
    target_sources(headers PRIVATE ${name}.cpp)
  endforeach()
  target_link_libraries(headers PRIVATE taskscope::integration)
  target_compile_options(headers PRIVATE -Wall -Wextra -Wpedantic -Werror)
endif()
