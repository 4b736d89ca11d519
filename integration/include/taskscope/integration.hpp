#pragma once

/// @file
/// Logs, traces and snapshot formats. Link to `taskscope::integration`.

#include <taskscope/integration/formats.hpp>
#include <taskscope/integration/logging.hpp>
#include <taskscope/integration/trace.hpp>
