set_property(DIRECTORY PROPERTY LABELS once)

set(folders "$<TARGET_PROPERTY:taskscope,INCLUDE_DIRECTORIES>")
set(compile ${CMAKE_CXX_COMPILER} -std=c++20 "-I$<JOIN:${folders},$<SEMICOLON>-I>")

# The library's headers are read once. Both compilers look for a .gch beside an -include file.
set(prelude ${CMAKE_CURRENT_BINARY_DIR}/prelude.hpp)
file(CONFIGURE OUTPUT ${prelude} CONTENT "#include <taskscope/taskscope.hpp>\n")
add_custom_command(OUTPUT ${prelude}.gch
  COMMAND ${compile} -x c++-header ${prelude} -o ${prelude}.gch -MD -MF ${prelude}.d
  DEPFILE ${prelude}.d COMMENT "Precompiling the headers for compile_fail"
  COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(compile_fail_prelude ALL DEPENDS ${prelude}.gch)

# Each file holds one mistake, and starts with the words that its first error must contain.
# -Wfatal-errors stops the compiler there, so a later error cannot pass for it.
file(GLOB mistakes CONFIGURE_DEPENDS *.cpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${mistakes})
foreach(mistake IN LISTS mistakes)
  cmake_path(GET mistake STEM name)
  file(STRINGS ${mistake} expected LIMIT_COUNT 1)
  string(REPLACE "// Expected: " "" expected "${expected}")
  string(REGEX REPLACE "[().]" "\\\\\\0" expected "${expected}")
  add_test(NAME compile_fail.${name}
    COMMAND ${compile} -include ${prelude} -fsyntax-only -Wfatal-errors ${mistake}
    COMMAND_EXPAND_LISTS)
  set_tests_properties(compile_fail.${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "error: [^\n]*${expected}")
endforeach()
