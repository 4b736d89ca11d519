file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
target_sources(taskscope PRIVATE ${sources})
target_include_directories(taskscope PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
target_include_directories(taskscope PRIVATE src)
