file(GLOB sources CONFIGURE_DEPENDS src/*.cpp)
target_sources(taskscope PRIVATE ${sources})
target_include_directories(taskscope PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>)
