# Turns the C++ blocks of Markdown pages into one doctest source file.
#
#   cmake -DPAGES="README.md;docs/scopes.md" -DOUTPUT=snippets.cpp -P extract_snippets.cmake
#
# A ```cpp block is the body of a test, unless the line above it says otherwise:
#
#   <!-- declarations -->   it is at namespace scope, where the page's later blocks can use it
#   <!-- not run -->        it is the body of a function that is compiled and never called
#
# A block with `int main()` is a whole program, which a test calls. Code between the lines
# `<!-- hidden` and `-->` is like `declarations`, but readers do not see it. Each page has a
# namespace of its own, and its #include lines move to the top of the file.

cmake_minimum_required(VERSION 3.22)

# C++ is full of semicolons and brackets, so a page is handled as one string and never as a list.
function(split_at text position before after)
  string(SUBSTRING "${text}" 0 ${position} head)
  string(SUBSTRING "${text}" ${position} -1 tail)
  set(${before} "${head}" PARENT_SCOPE)
  set(${after} "${tail}" PARENT_SCOPE)
endfunction()

function(advance_line_past text)
  string(REGEX REPLACE "[^\n]" "" newlines "${text}")
  string(LENGTH "${newlines}" count)
  math(EXPR line "${line} + ${count}")
  set(line ${line} PARENT_SCOPE)
endfunction()

set(includes "")
set(source "")
foreach(page IN LISTS PAGES)
  file(READ "${page}" rest)
  cmake_path(GET page FILENAME name)
  string(MAKE_C_IDENTIFIER "page_${name}" namespace)
  string(APPEND source "namespace ${namespace} {\n")
  set(line 1)

  while(rest MATCHES "\n *(<!-- [a-z ]+ -->\n+ *)?(```cpp|<!-- hidden)\n")
    set(opening "${CMAKE_MATCH_0}")
    string(FIND "${rest}" "${opening}" start)
    string(LENGTH "${opening}" length)
    math(EXPR start "${start} + ${length}")
    split_at("${rest}" ${start} prose rest)
    advance_line_past("${prose}")

    set(closing "```")
    if(opening MATCHES "<!-- hidden\n$")
      set(closing "\n-->")
    endif()
    string(FIND "${rest}" "${closing}" end)
    if(end EQUAL -1)
      message(FATAL_ERROR "${page}:${line}: this block is never closed")
    endif()
    split_at("${rest}" ${end} code rest)

    string(REGEX MATCHALL "#include [^\n]+" found "${code}")
    list(APPEND includes ${found})
    string(REGEX REPLACE "#include [^\n]+" "" code "${code}")

    math(EXPR fence "${line} - 1")
    set(at_fence "#line ${fence} \"${page}\"\n")
    set(test "${at_fence}TEST_CASE(\"${name}:${fence}\")")
    if(code MATCHES "int main\\(\\)")
      string(APPEND source "${at_fence}namespace program_${fence} {\n${code}\n"
                           "${test} { CHECK(main() == 0); }\n}\n")
    elseif(opening MATCHES "<!-- (declarations|hidden)")
      string(APPEND source "${at_fence}\n${code}\n")
    elseif(opening MATCHES "<!-- not run")
      string(APPEND source "${at_fence}void not_run_${fence}() {\n${code}}\n")
    else()
      string(APPEND source "${test} {\n${code}}\n")
    endif()
    advance_line_past("${code}")
  endwhile()

  string(APPEND source "}\n")
endforeach()

list(REMOVE_DUPLICATES includes)
list(JOIN includes "\n" includes)
set(prelude "${CMAKE_CURRENT_LIST_DIR}/snippet_prelude.hpp")
file(WRITE "${OUTPUT}.new" "#include \"${prelude}\"\n${includes}\n${source}")
# An edit to prose that moves no block compiles nothing.
file(COPY_FILE "${OUTPUT}.new" "${OUTPUT}" ONLY_IF_DIFFERENT)
