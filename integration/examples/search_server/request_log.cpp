#include "search_server/request_log.hpp"

#include <spdlog/pattern_formatter.h>
#include <spdlog/spdlog.h>

#include <memory>
#include <string>
#include <taskscope/integration.hpp>
#include <utility>

namespace search_server {
namespace {

// The default logger is synchronous, so this runs in the task that logs.
class request_id_flag final : public spdlog::custom_flag_formatter {
 public:
  void format(const spdlog::details::log_msg& /*message*/, const std::tm& /*time*/,
              spdlog::memory_buf_t& line) override {
    const std::uint64_t* const id = request_id.get_if();
    line.append(id != nullptr ? std::to_string(*id) : std::string("-"));
  }

  [[nodiscard]] std::unique_ptr<custom_flag_formatter> clone() const override {
    return std::make_unique<request_id_flag>();
  }
};

}  // namespace

taskscope::observation start_logging(bool verbose) {
  auto formatter = std::make_unique<spdlog::pattern_formatter>();
  formatter->add_flag<request_id_flag>('~');
  taskscope::add_scope_path_flag(*formatter);
  formatter->set_pattern("%T.%e %^%-7l%$ id=%~ [%*] %v");
  spdlog::set_formatter(std::move(formatter));
  spdlog::set_level(verbose ? spdlog::level::debug : spdlog::level::info);
  return taskscope::observe(taskscope::log_observer(spdlog::default_logger()));
}

}  // namespace search_server
