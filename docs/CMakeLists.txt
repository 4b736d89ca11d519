# Compiles and runs the C++ blocks of the manual. extract_snippets.cmake says how they are marked.

file(GLOB pages CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/README.md *.md)
add_custom_command(
  OUTPUT snippets.cpp
  COMMAND ${CMAKE_COMMAND} "-DPAGES=${pages}" -DOUTPUT=snippets.cpp
          -P ${CMAKE_CURRENT_SOURCE_DIR}/extract_snippets.cmake
  DEPENDS ${pages} extract_snippets.cmake
  COMMENT "Extracting the manual's examples"
  VERBATIM)

add_executable(manual snippets.cpp)
target_link_libraries(manual PRIVATE taskscope_test_main $<TARGET_NAME_IF_EXISTS:taskscope::integration>)
# An example may name a value only to show its type, and a page's examples reuse names.
target_compile_options(manual PRIVATE -O0 -Wno-unused -Wno-unused-parameter -Wno-shadow)
taskscope_test_on_threads(manual 1 2 8)

add_test(NAME manual.links
  COMMAND ${CMAKE_COMMAND} "-DPAGES=${pages}" -P ${CMAKE_CURRENT_SOURCE_DIR}/check_links.cmake)
