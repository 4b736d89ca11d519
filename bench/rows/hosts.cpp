// Scopes opened by many threads or tasks at once, as in a server. They share TBB's workers.

#include <oneapi/tbb/parallel_for.h>

#include <chrono>
#include <thread>

#include "rows/families.hpp"
#include "rows/scramble.hpp"
#include "rows/ways.hpp"

namespace bench {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t request_threads = 64;
constexpr std::size_t request_width = 8;

void on_request_threads(std::size_t requests_each, const operation& request) {
  std::vector<std::jthread> threads;
  threads.reserve(request_threads);
  for (std::size_t started = 0; started != request_threads; ++started) {
    threads.emplace_back([&] {
      for (std::size_t served = 0; served != requests_each; ++served) request();
    });
  }
}

void in_parallel_for(std::size_t requests_each, const operation& request) {
  tbb::parallel_for(std::size_t{0}, request_threads * requests_each,
                    [&](std::size_t /*index*/) { request(); });
}

using host = void (*)(std::size_t requests_each, const operation& request);

// There are enough requests that starting the threads is a small part of the time.
void add_host(catalog& rows, const std::string& name, target goal, host serve,
              std::size_t requests_each, const auto& body) {
  const auto hosted = [=]<class Way>(Way) {
    return [=] { serve(requests_each, [&] { Way::each(request_width, body); }); };
  };
  const std::size_t requests = request_threads * requests_each;
  const auto reference = [=] {
    const std::uint64_t before = tally::total();
    on_one_thread::each(request_width, body);
    tally::add((tally::total() - before) * (requests - 1));
  };
  add_timed(rows, "hosts: " + name, goal, {requests, "request", reference},
            {{"taskscope", hosted(on_scope{})}, {"task_group", hosted(on_task_group{})}});
  rows.rows.back().most_rounds = 7;
}

}  // namespace

void add_host_rows(catalog& rows) {
  add_host(rows, "64 request threads, 8 empty subtasks", {2.5}, on_request_threads,
           rows.large(2000), count_in);
  add_host(rows, "64 request threads, 8 of 10 µs", {0.97}, on_request_threads,
           std::max<std::size_t>(rows.large(30), 1), busy_for(10us));
  add_host(rows, "a parallel_for of requests, 8 empty subtasks", {2.5}, in_parallel_for,
           rows.large(200), count_in);
}

}  // namespace bench
