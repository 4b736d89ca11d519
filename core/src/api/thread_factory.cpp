#include <atomic>
#include <memory>
#include <taskscope/thread_factory.hpp>
#include <utility>

#include "os/system.hpp"

namespace taskscope {

thread_factory named_threads(std::string prefix) {
  return [prefix = std::move(prefix),
          count = std::make_shared<std::atomic<unsigned>>(0)](std::function<void()> body) {
    constexpr std::size_t longest_name = 15;
    const std::string number = std::to_string(count->fetch_add(1, std::memory_order_relaxed));
    return std::thread(
        [name = prefix.substr(0, longest_name - number.size()) + number, body = std::move(body)] {
          detail::os::name_this_thread(name);
          body();
        });
  };
}

}  // namespace taskscope
