#pragma once

/// @file
/// Everything but the joiners and the one-line forms.

#include <taskscope/after.hpp>
#include <taskscope/call_as_task.hpp>
#include <taskscope/callable.hpp>
#include <taskscope/errors.hpp>
#include <taskscope/inherit.hpp>
#include <taskscope/interruptible.hpp>
#include <taskscope/joiner.hpp>
#include <taskscope/observer.hpp>
#include <taskscope/options.hpp>
#include <taskscope/outcome.hpp>
#include <taskscope/scope.hpp>
#include <taskscope/scoped_value.hpp>
#include <taskscope/service.hpp>
#include <taskscope/snapshot.hpp>
#include <taskscope/subtask.hpp>
#include <taskscope/text.hpp>
#include <taskscope/this_task.hpp>
#include <taskscope/thread_factory.hpp>
#include <taskscope/time.hpp>
