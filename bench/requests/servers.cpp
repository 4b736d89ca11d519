#include "servers.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <atomic>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <utility>

namespace requests {
namespace {

namespace ts = taskscope;
using body_function = std::function<void(std::size_t)>;

bool is_late(time_point deadline) {
  return deadline != no_deadline && std::chrono::steady_clock::now() >= deadline;
}

// What the baselines share: they count their own requests.
class baseline : public server {
 protected:
  auto wrap(time_point deadline, std::function<void()> handler, completion done) {
    ++unfinished_;
    return [this, deadline, handler = std::move(handler), done = std::move(done)] {
      bool is_answered = !is_late(deadline);
      try {
        if (is_answered) handler();
      } catch (too_late) {
        is_answered = false;
      }
      done(is_answered);
      --unfinished_;
    };
  }

  void drain() override {
    while (unfinished_ != 0) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }

 private:
  std::atomic<std::size_t> unfinished_ = 0;
};

class group_server final : public baseline {
 public:
  explicit group_server(side which) : which_(which) {}

  void submit(bool is_large, time_point deadline, std::function<void()> handler,
              completion done) override {
    if (which_ != side::plain_group) {
      handler = [inner = std::move(handler)] { tbb::this_task_arena::isolate(inner); };
    }
    (which_ == side::two_arenas && is_large ? low_ : usual_)
        .enqueue(wrap(deadline, std::move(handler), std::move(done)));
  }

  void fork_join(std::size_t count, time_point deadline, const body_function& body) const override {
    tbb::task_group group;
    for (std::size_t index = 0; index != count; ++index) {
      // A shard is so short that a check before it is enough.
      group.run([&, index] { is_late(deadline) ? group.cancel() : body(index); });
    }
    if (group.wait() == tbb::canceled) throw too_late{};
  }

 private:
  side which_;
  const int cores_ = tbb::info::default_concurrency();
  // The thread that submits does no work, so TBB needs a worker in its place.
  tbb::global_control workers_{tbb::global_control::max_allowed_parallelism,
                               static_cast<std::size_t>(cores_) + 1};
  tbb::task_arena usual_{cores_, 0};
  tbb::task_arena low_{cores_, 0, tbb::task_arena::priority::low};
};

class thread_server final : public baseline {
 public:
  void submit(bool /*is_large*/, time_point deadline, std::function<void()> handler,
              completion done) override {
    std::thread(wrap(deadline, std::move(handler), std::move(done))).detach();
  }

  void fork_join(std::size_t count, time_point deadline, const body_function& body) const override {
    for (std::size_t index = 0; index != count; ++index) {
      if (is_late(deadline)) throw too_late{};
      body(index);
    }
  }
};

class service_server final : public server {
 public:
  void drain() override { service_.drain(); }

  void submit(bool /*is_large*/, time_point deadline, std::function<void()> handler,
              completion done) override {
    service_.submit({.deadline = deadline}, std::move(handler),
                    [done = std::move(done)](const ts::outcome<void>& ended) {
                      done(ended.state() == ts::subtask_state::success);
                    });
  }

  void fork_join(std::size_t count, time_point /*deadline*/,
                 const body_function& body) const override {
    auto scope = ts::open();
    for (std::size_t index = 0; index != count; ++index) scope.fork([&, index] { body(index); });
    scope.join();
  }

  void sleep_for(std::chrono::microseconds time) const override { ts::this_task::sleep_for(time); }
  void yield() const override { ts::this_task::yield(); }

 private:
  ts::service service_{{.max_queued = 0}};
};

}  // namespace

void server::sleep_for(std::chrono::microseconds time) const { std::this_thread::sleep_for(time); }

std::unique_ptr<server> make_server(side which) {
  if (which == side::service) return std::make_unique<service_server>();
  if (which == side::own_thread) return std::make_unique<thread_server>();
  return std::make_unique<group_server>(which);
}

}  // namespace requests
