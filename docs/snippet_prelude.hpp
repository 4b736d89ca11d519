#pragma once

// What every example in the manual takes for granted.

#undef NDEBUG  // the examples state their results with assert

#include <doctest/doctest.h>

#include <atomic>
#include <cassert>
#include <chrono>
#include <iostream>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <taskscope/taskscope.hpp>
#include <thread>
#include <vector>

namespace ts = taskscope;
using namespace std::chrono_literals;  // NOLINT(google-global-names-in-headers)
