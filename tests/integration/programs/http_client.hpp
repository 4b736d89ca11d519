#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cctype>
#include <cerrno>
#include <cstdint>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>
#include <string>
#include <system_error>
#include <utility>

using http_fields = std::map<std::string, std::string>;

struct http_reply {
  int status = 0;  // 0: the connection ended with no whole reply
  http_fields headers;
  std::string body;

  [[nodiscard]] nlohmann::json json() const { return nlohmann::json::parse(body); }
  [[nodiscard]] const std::string& request_id() const { return headers.at("X-Request-Id"); }
};

// The bytes of a GET request, with every byte of the parameters that is no letter or digit escaped.
inline std::string get_request(std::string target, const http_fields& parameters = {},
                               const http_fields& headers = {}) {
  constexpr const char* hex = "0123456789ABCDEF";
  char separator = '?';
  for (const auto& [name, value] : parameters) {
    target += std::exchange(separator, '&') + name + '=';
    for (const char letter : value) {
      const auto byte = static_cast<unsigned char>(letter);
      target += std::isalnum(byte) != 0 ? std::string{letter}
                                        : std::string{'%', hex[byte / 16], hex[byte % 16]};
    }
  }
  std::ostringstream request;
  request << "GET " << target << " HTTP/1.1\r\nHost: localhost\r\n";
  for (const auto& [name, value] : headers) request << name << ": " << value << "\r\n";
  return request.str() + "\r\n";
}

// One loopback connection. It sends exactly the bytes given, which no HTTP library would do.
class http_client {
 public:
  explicit http_client(int port, const std::string& bytes = "") {
    const timeval patience{.tv_sec = 120, .tv_usec = 0};
    setsockopt(socket_, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    sockaddr_in address{};
    address.sin_family = AF_INET;
    address.sin_port = htons(static_cast<std::uint16_t>(port));
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      const int error = errno;
      close(socket_);
      throw std::system_error(error, std::generic_category(), "connect");
    }
    write(bytes);
  }
  http_client(const http_client&) = delete;
  http_client& operator=(const http_client&) = delete;
  ~http_client() { close(socket_); }

  void write(const std::string& bytes) const {
    send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL);
  }

  void end_output() const { shutdown(socket_, SHUT_WR); }

  // The status and the headers, which is all there is in the reply to HEAD.
  http_reply read_head() {
    while (unread_.find("\r\n\r\n") == std::string::npos) {
      if (!receive()) return {};
    }
    std::istringstream head(take(unread_.find("\r\n\r\n") + 4));
    http_reply reply;
    std::string line;
    if (!std::getline(head, line) || !line.starts_with("HTTP/1.")) return {};
    reply.status = std::stoi(line.substr(line.find(' ')));
    while (std::getline(head, line, '\r') && head.ignore() && !line.empty()) {
      reply.headers[line.substr(0, line.find(':'))] = line.substr(line.find(':') + 2);
    }
    return reply;
  }

  http_reply read_reply() {
    http_reply reply = read_head();
    if (reply.status == 0) return {};
    const std::size_t length = std::stoul(reply.headers.at("Content-Length"));
    while (unread_.size() < length) {
      if (!receive()) return {};
    }
    reply.body = take(length);
    return reply;
  }

  // Waits for the server's next move, and says whether that is an orderly close.
  [[nodiscard]] bool sees_close() const {
    char byte = 0;
    return unread_.empty() && recv(socket_, &byte, 1, MSG_PEEK) == 0;
  }

 private:
  bool receive() {
    std::array<char, 4096> bytes;
    const ssize_t count = recv(socket_, bytes.data(), bytes.size(), 0);
    if (count > 0) unread_.append(bytes.data(), static_cast<std::size_t>(count));
    return count > 0;
  }

  std::string take(std::size_t count) {
    std::string taken = unread_.substr(0, count);
    unread_.erase(0, count);
    return taken;
  }

  int socket_ = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  std::string unread_;
};
