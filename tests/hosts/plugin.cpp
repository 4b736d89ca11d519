#include "workload.hpp"

namespace {

// The loader holds its lock meanwhile, and the library's threads must not need it. The stand-ins
// that show oneTBB to ThreadSanitizer do need it, to find the real functions.
const bool worked_while_loading = HAS_TSAN_TBB || hosts::everything_works();

}  // namespace

extern "C" bool plugin_works() { return worked_while_loading && hosts::everything_works(); }
