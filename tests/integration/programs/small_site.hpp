#pragma once

// What the tests of the example server share.

#include <doctest/doctest.h>

#include <string>

#include "running_server.hpp"

inline constexpr const char* patient = "--budget-ms=3600000";

// Three files, and so three shards.
struct small_site {
  small_site() {
    folder.write("a", "a needle\n");
    folder.write("b", "hay\none neadle\n");
    folder.write("c \"\xff", "NEEDLE\n");
  }

  scratch_folder folder;
};

inline std::string needle_request(const http_fields& headers = {}) {
  return get_request("/search", {{"q", "needle"}}, headers);
}

inline http_reply find_needle(const running_server& site, const http_fields& headers = {}) {
  return site.send(needle_request(headers));
}

inline void check_error(const http_reply& reply, int status, const char* message) {
  REQUIRE(reply.status == status);
  CHECK(reply.json().at("error").get<std::string>().c_str() == doctest::Contains(message));
  CHECK(reply.json().at("request").dump() == reply.request_id());
}

inline void wait_for_text(const running_server& site, const char* page, const std::string& text) {
  wait_until([&] { return site.get(page).body.find(text) != std::string::npos; });
}

// `sample` is a whole line of /metrics.
inline void wait_for_metric(const running_server& site, const std::string& sample) {
  wait_for_text(site, "/metrics", '\n' + sample + '\n');
}
