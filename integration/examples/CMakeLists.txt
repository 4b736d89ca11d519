find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS url)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

add_library(text_search STATIC
  text_search/corpus.cpp text_search/document.cpp text_search/matching.cpp)
target_include_directories(text_search PUBLIC .)
target_link_libraries(text_search PUBLIC taskscope::taskscope PRIVATE fmt::fmt PkgConfig::utf8proc)
set_target_properties(text_search PROPERTIES UNITY_BUILD ON)

# The programs spend their time in the libraries, so they themselves are built for a quick compile.
function(taskscope_example name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE text_search taskscope::integration CLI11::CLI11 fmt::fmt)
  target_compile_options(${name} PRIVATE -Og)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

taskscope_example(search search.cpp)
taskscope_example(tour tour.cpp)
taskscope_example(pipeline pipeline.cpp)
taskscope_example(latency latency.cpp)
taskscope_example(server
  search_server/client_socket.cpp search_server/connection.cpp search_server/handler.cpp
  search_server/listener.cpp search_server/main.cpp search_server/metrics.cpp
  search_server/pages.cpp search_server/request_log.cpp)
target_link_libraries(server PRIVATE nlohmann_json::nlohmann_json Boost::url)
# g++ takes a file of a unity build for a header, in which a coroutine may use no private type.
target_compile_options(server PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
