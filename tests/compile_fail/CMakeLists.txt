set_property(DIRECTORY PROPERTY LABELS once)

# Each file holds one mistake, and starts with the words that its first error must contain.
# -Wfatal-errors stops the compiler there, so a later error cannot pass for it.
set(folders "$<TARGET_PROPERTY:taskscope,INCLUDE_DIRECTORIES>")
file(GLOB mistakes CONFIGURE_DEPENDS *.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${mistakes})
foreach(mistake IN LISTS mistakes)
  cmake_path(GET mistake STEM name)
  file(STRINGS ${mistake} expected LIMIT_COUNT 1)
  string(REPLACE "// Expected: " "" expected "${expected}")
  string(REGEX REPLACE "[().]" "\\\\\\0" expected "${expected}")
  add_test(NAME compile_fail.${name}
    COMMAND ${CMAKE_CXX_COMPILER} -std=c++20 -fsyntax-only -Wfatal-errors
            "-I$<JOIN:${folders},;-I>" ${mistake}
    COMMAND_EXPAND_LISTS)
  set_tests_properties(compile_fail.${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "error: [^\n]*${expected}")
endforeach()
