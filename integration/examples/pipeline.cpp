// A task graph that finds what each document in a folder is about: the words that it uses often and
// the others seldom. No subtask holds a thread while it waits for its inputs.
//
//   read ─> count words ─┬─> vocabulary ─> merge ─> merge ─┐    (merges are in pairs, over all
//   files)
//                        └─────────────────────────────────┴─> keywords

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <deque>
#include <filesystem>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <taskscope/integration.hpp>
#include <taskscope/taskscope.hpp>
#include <utility>
#include <vector>

#include "expect.hpp"
#include "text_search/document.hpp"

namespace {

namespace ts = taskscope;
using namespace text_search;
using paths = std::vector<std::filesystem::path>;

// The stages are plain functions, which know nothing of the graph.

struct word_counts {
  std::string problem;  // why the file was left out, if it was
  std::map<std::string, std::size_t> uses;
};

struct vocabulary {
  std::size_t documents = 0;
  std::map<std::string, std::size_t> documents_with;
};

struct summary {
  std::string problem;
  std::size_t words = 0;
  std::vector<std::string> keywords;

  bool operator==(const summary&) const = default;
};

word_counts count_words(const document& file) {
  word_counts counts{.problem = file.problem, .uses = {}};
  for (const line& next : file.lines) {
    for (const std::string& word : words_of(next)) ++counts.uses[word];
  }
  return counts;
}

vocabulary vocabulary_of(const word_counts& counts) {
  vocabulary known{.documents = counts.uses.empty() ? 0U : 1U, .documents_with = counts.uses};
  for (auto& [word, documents] : known.documents_with) documents = 1;
  return known;
}

vocabulary merge(vocabulary left, const vocabulary& right) {
  left.documents += right.documents;
  for (const auto& [word, documents] : right.documents_with) left.documents_with[word] += documents;
  return left;
}

summary summarise(const word_counts& counts, const vocabulary& known) {
  summary made{.problem = counts.problem, .words = 0, .keywords = {}};
  std::vector<std::pair<double, std::string>> ranked;
  for (const auto& [word, uses] : counts.uses) {
    const double rarity = std::log(static_cast<double>(known.documents + 1) /
                                   static_cast<double>(known.documents_with.at(word)));
    ranked.emplace_back(-static_cast<double>(uses) * rarity, word);
    made.words += uses;
  }
  std::ranges::sort(ranked);
  ranked.resize(std::min<std::size_t>(ranked.size(), 4));
  for (auto& [score, word] : ranked) made.keywords.push_back(std::move(word));
  return made;
}

using reader = document (*)(const std::filesystem::path&);

std::vector<summary> index_as_graph(const paths& files, reader read) {
  auto scope = ts::open({.name = "index"});

  // A value is freed once its handle is dropped and the subtasks after it have ended, so a
  // document's text lives only until its words are counted.
  std::vector<ts::subtask<word_counts>> counts;
  std::deque<ts::subtask<vocabulary>> unmerged;
  for (const auto& path : files) {
    const auto text = scope.fork([&] { return read(path); });
    counts.push_back(scope.fork(ts::after(text), count_words));
    unmerged.push_back(scope.fork(ts::after(counts.back()), vocabulary_of));
  }
  while (unmerged.size() > 1) {
    unmerged.push_back(scope.fork(ts::after(unmerged[0], unmerged[1]), merge));
    unmerged.pop_front();
    unmerged.pop_front();
  }
  std::vector<ts::subtask<summary>> summaries;
  summaries.reserve(counts.size());
  for (const auto& words : counts) {
    summaries.push_back(scope.fork(ts::after(words, unmerged.front()), summarise));
  }
  scope.join();

  std::vector<summary> index;
  index.reserve(summaries.size());
  for (auto& handle : summaries) index.push_back(std::move(handle).get());
  return index;
}

std::vector<summary> index_on_one_thread(const paths& files) {
  std::vector<word_counts> counts;
  vocabulary known;
  for (const auto& path : files) {
    counts.push_back(count_words(read_document(path)));
    known = merge(std::move(known), vocabulary_of(counts.back()));
  }
  std::vector<summary> index;
  index.reserve(counts.size());
  for (const word_counts& words : counts) index.push_back(summarise(words, known));
  return index;
}

void print_longest(const paths& files, const std::vector<summary>& index, std::size_t count) {
  std::multimap<std::size_t, std::size_t, std::greater<>> by_length;
  for (std::size_t file = 0; file != files.size(); ++file) {
    if (!index[file].problem.empty()) fmt::print(stderr, "{}\n", index[file].problem);
    if (index[file].words != 0) by_length.emplace(index[file].words, file);
  }
  if (by_length.empty()) throw std::runtime_error("there is no text to index");
  fmt::print("Documents indexed: {}. The longest, with their keywords:\n", by_length.size());
  for (const auto& [words, file] : by_length) {
    if (count-- == 0) break;
    fmt::print("  {:6} words  {}: {}\n", words, ts::printable(files[file].string()),
               fmt::join(index[file].keywords, ", "));
  }
}

void show_failure(const paths& files) {
  try {
    index_as_graph(files, [](const std::filesystem::path&) -> document {
      throw std::runtime_error("the disk is gone");
    });
    expect(false, "a failing stage fails the graph");
  } catch (const ts::failed_error& error) {
    fmt::print("\nWhen a read fails, nothing after it runs:\n  {}\n", error.what());
  }
}

}  // namespace

int main(int argc, char** argv) try {
  std::string folder = ".";
  std::string trace_path;
  unsigned shown = 8;
  CLI::App app("Indexes a folder of text files with a task graph.");
  app.option_defaults()->always_capture_default();
  app.add_option("folder", folder, "The folder, or one file");
  app.add_option("--show", shown, "How many documents to print");
  app.add_option("--trace", trace_path, "Write a timeline for Perfetto to this file");
  CLI11_PARSE(app, argc, argv);

  const auto trace = std::make_shared<ts::trace_recorder>();
  const ts::observation tracing = trace_path.empty() ? ts::observation() : ts::observe(trace);

  const paths files = list_files(folder);
  const std::vector<summary> index = index_as_graph(files, read_document);
  print_longest(files, index, shown);
  expect(index == index_on_one_thread(files), "the graph gives the same index as a plain loop");
  fmt::print("A plain loop gives the same index.\n");
  show_failure(files);

  if (!trace_path.empty()) trace->save(trace_path);
} catch (const std::exception& error) {
  fmt::print(stderr, "pipeline: {}\n", error.what());
  return 1;
}
