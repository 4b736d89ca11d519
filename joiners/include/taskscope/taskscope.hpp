#pragma once

/// @file
/// The whole library: the one header that programs include.

#include <taskscope/core.hpp>
#include <taskscope/forms/all.hpp>
#include <taskscope/forms/any.hpp>
#include <taskscope/forms/hedge.hpp>
#include <taskscope/forms/ranges.hpp>
#include <taskscope/forms/within.hpp>
#include <taskscope/joiners/all_successful.hpp>
#include <taskscope/joiners/all_until.hpp>
#include <taskscope/joiners/any_successful.hpp>
#include <taskscope/joiners/await_all.hpp>
#include <taskscope/joiners/collect.hpp>
#include <taskscope/joiners/consume.hpp>
#include <taskscope/joiners/quorum.hpp>
#include <taskscope/open.hpp>

/// Structured concurrency on oneTBB.
namespace taskscope {}
