string(TOUPPER "${CMAKE_BUILD_TYPE}" type)
set(flags "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_${type}}")
if(flags MATCHES "-fsanitize=[a-z,]*thread")
  # Every test program is built as the manual tells users to build theirs.
  add_library(tsan_tbb OBJECT tsan_tbb.cpp)
  target_link_libraries(tsan_tbb PRIVATE taskscope::taskscope)
  target_link_libraries(taskscope_test_main INTERFACE $<TARGET_OBJECTS:tsan_tbb> ${CMAKE_DL_LIBS})
endif()
