file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
target_sources(taskscope PRIVATE ${sources})
target_include_directories(taskscope PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(taskscope PRIVATE src)

# The engine can do without this private member of oneTBB's, which tells whether a context has had
# children. With it, a joiner knows when there is a TBB algorithm to help with.
get_target_property(tbb_is_installed TBB::tbb IMPORTED)
if(tbb_is_installed)
  include(CheckCXXSourceCompiles)
  set(CMAKE_REQUIRED_LIBRARIES TBB::tbb)
  set(CMAKE_CXX_STANDARD 20)
  check_cxx_source_compiles([[
    #include <oneapi/tbb/task_group.h>
    template <std::atomic<std::uint8_t> tbb::task_group_context::*> struct probe {};
    template struct probe<&tbb::task_group_context::my_may_have_children>;
    int main() {}
  ]] TASKSCOPE_TBB_HAS_CHILD_FLAG)
endif()
if(TASKSCOPE_TBB_HAS_CHILD_FLAG)
  target_compile_definitions(taskscope PRIVATE TASKSCOPE_TBB_HAS_CHILD_FLAG)
endif()
