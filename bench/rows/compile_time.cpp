// The time to compile a file with one scope, and the same file on task_group.

#include <cstdlib>
#include <string>

#include "rows/families.hpp"

namespace bench {
namespace {

side compiling(std::string name, const std::string& file, bool quick) {
  const std::string command = std::string("'" BENCH_COMPILER "' '@" BENCH_COMPILE_FLAGS "' ") +
                              (quick ? "-fsyntax-only" : "-O2 -c -o /dev/null") +
                              " '" BENCH_COMPILED_FILES "/" + file + "'";
  return {std::move(name), [command](seconds /*budget*/) {
            const auto start = clock::now();
            // NOLINTNEXTLINE(concurrency-mt-unsafe): the command is the thing measured
            check(std::system(command.c_str()) == 0, "the file did not compile");
            return nanoseconds_in(clock::now() - start);
          }};
}

}  // namespace

void add_compile_time_rows(catalog& rows) {
  rows.rows.push_back({.name = "compile time: a file with one scope",
                       .goal = {0.5},
                       .sides = {compiling("taskscope", "with_scope.cpp", rows.quick),
                                 compiling("task_group", "with_task_group.cpp", rows.quick)},
                       .most_rounds = 3});
}

}  // namespace bench
