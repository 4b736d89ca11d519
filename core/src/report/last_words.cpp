#include "report/last_words.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <mutex>
#include <thread>
#include <utility>

#include "os/process_wide.hpp"

namespace taskscope::detail {
namespace {

class last_words {
 public:
  struct note {
    std::thread::id thread;
    std::string message;
  };

  note* add(const std::string& message) {
    const std::lock_guard lock(mutex_);
    notes_.push_front({std::this_thread::get_id(), message});
    // The program may have saved this handler, and put it back later.
    if (!std::exchange(installed_, true) && std::get_terminate() != print_and_end) {
      previous_ = std::set_terminate(print_and_end);
    }
    return &notes_.front();
  }

  void remove(const note* ended) noexcept {
    const std::lock_guard lock(mutex_);
    notes_.remove_if([&](const note& next) { return &next == ended; });
    // If the program has set another handler meanwhile, that one may call this one.
    if (!notes_.empty() || std::get_terminate() != print_and_end) return;
    std::set_terminate(previous_);
    installed_ = false;
  }

 private:
  [[noreturn]] static void print_and_end() noexcept {
    if (const std::terminate_handler previous = process_wide<last_words>().print()) previous();
    std::abort();
  }

  // Returns the handler to call next.
  std::terminate_handler print() noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = std::ranges::find(notes_, std::this_thread::get_id(), &note::thread);
    if (found != notes_.end() && (std::uncaught_exceptions() != 0 || std::current_exception())) {
      std::fprintf(stderr,
                   "taskscope: %s The exception could not leave a destructor that is noexcept, "
                   "such as that of std::unique_ptr or std::optional, or was not caught.\n",
                   found->message.c_str());
    }
    return previous_;
  }

  std::mutex mutex_;
  std::list<note> notes_;  // newest first
  std::terminate_handler previous_ = nullptr;
  bool installed_ = false;
};

}  // namespace

std::shared_ptr<void> print_at_terminate(const std::string& message) {
  return {process_wide<last_words>().add(message),
          [](const last_words::note* ended) { process_wide<last_words>().remove(ended); }};
}

}  // namespace taskscope::detail
