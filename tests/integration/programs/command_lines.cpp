#include <doctest/doctest.h>

#include <nlohmann/json.hpp>
#include <taskscope/integration.hpp>

#include "../awkward_text.hpp"
#include "child_process.hpp"

namespace command_lines {

using namespace std::string_literals;

finished_run search_for_coffee(const scratch_folder& folder) {
  return run({example("search"), folder.path(), "--query=cafe creme", "--hits-only"});
}

void check_refusal(std::vector<std::string> command, const std::string& message) {
  const finished_run refused = run(std::move(command));
  INFO(refused.output);
  CHECK(refused.exit_code > 0);
  CHECK(refused.says(message));
}

TEST_CASE("line endings and a byte-order mark change no hit") {
  const scratch_folder folder;
  folder.write("menu", "café crème\n\ntea\ncafé crime\n");
  const finished_run clean = search_for_coffee(folder);
  CHECK(clean.says("menu:1 (0 edits): \"café crème\"\n"));
  CHECK(clean.says("menu:4 (1 edit): \"café crime\"\n"));
  for (const char* saved :
       {"café crème\r\n\r\ntea\r\ncafé crime\r\n", "café crème\r\rtea\rcafé crime",
        "\ufeffcafé crème\n\ntea\ncafé crime"}) {
    folder.write("menu", saved);
    CHECK(search_for_coffee(folder).output == clean.output);
  }
}

TEST_CASE("a file that is not UTF-8 is named with the cause, and the rest are searched") {
  const scratch_folder folder;
  folder.write("good", "cafe creme");
  folder.write("latin", "menu\ncaf\xe9 cr\xe8me");
  folder.write("wide", "\xff\xfem\0e\0n\0u\0"s);
  const finished_run mixed = search_for_coffee(folder);
  CHECK(mixed.exit_code == 0);
  CHECK(mixed.says("latin\": line 2 is not UTF-8"));
  CHECK(mixed.says("wide\": it has NUL bytes, so it is binary or UTF-16"));
  CHECK(mixed.says("All hits: 1\n"));
}

TEST_CASE("hidden entries, build folders and links are left out") {
  const scratch_folder folder;
  for (const char* name : {"kept", ".git/config", ".secret", "build/log"}) {
    folder.write(name, "cafe creme");
  }
  std::filesystem::create_symlink(folder.path("kept"), folder.path("link"));
  std::filesystem::create_symlink(folder.path(), folder.path("loop"));
  CHECK(search_for_coffee(folder).says("All hits: 1\n"));
}

TEST_CASE("the whole search example holds on one line without a hit") {
  const scratch_folder folder;
  folder.write("only", "nothing here");
  const finished_run tiny = run({example("search"), folder.path()});
  CHECK(tiny.exit_code == 0);
  CHECK(tiny.says("there is none"));
}

TEST_CASE("a missing or empty folder gets a message") {
  const scratch_folder folder;
  for (const char* program : {"search", "pipeline", "server"}) {
    check_refusal({example(program), folder.path("missing")}, "missing\": No such file");
    check_refusal({example(program), folder.path()}, "there is no text");
  }
}

TEST_CASE("a bad argument gets a message") {
  const scratch_folder folder;
  folder.write("only", "text");
  check_refusal({example("search"), "--edits=many"}, "--edits");
  check_refusal({example("search"), "--query=abc", "--edits=3"}, "allow at most 2");
  check_refusal({example("search"), "--query=" + std::string(129, 'a')}, "the limit is 128");
  check_refusal({example("search"), folder.path(), "--budget-ms=0"}, "timed out");
  check_refusal({example("pipeline"), folder.path(), "--trace=/dev/full"},
                "cannot write the trace");
  check_refusal({example("server"), "--port=70000"}, "--port");
  check_refusal({example("server"), "--max-queued=0"}, "--max-queued");
  check_refusal({example("server"), folder.path(), "--port=0", "--stall-shard=1"}, "from 0 to 0");
}

TEST_CASE("the pipeline ranks a word that only one document uses first, and writes a trace") {
  const scratch_folder folder;
  folder.write("text/a", "the the Zebra zébra");
  folder.write("text/b", "the yak");
  folder.write("text/c", "the");
  const finished_run indexed =
      run({example("pipeline"), folder.path("text"), "--trace=" + folder.path("trace")});
  CHECK(indexed.exit_code == 0);
  CHECK(indexed.says("4 words  " + folder.path("text/a") + ": zebra, the\n"));
  CHECK(indexed.says("b: yak, the\n"));
  CHECK(nlohmann::json::parse(folder.read("trace")).at("traceEvents").size() > 14);
}

TEST_CASE("Graphviz draws any name as the text that a log shows") {
  const scratch_folder folder;
  taskscope::scope_info scope;
  scope.name = awkward + "&lt;\\N";
  folder.write("tree.dot", taskscope::to_dot({scope}));
  const finished_run drawn = run({"dot", "-Tsvg", folder.path("tree.dot")});
  INFO(drawn.output);
  CHECK(drawn.exit_code == 0);
  CHECK(drawn.says(R"(>a\&quot;b\\c\nd\x1b\x00é\xff&amp;lt;\\N</text>)"));
}

}  // namespace command_lines
