# Finds oneTBB and threads, for the build and for the installed package alike. Sets `problem` to one
# message if the system, the compiler or oneTBB will not do.
function(taskscope_find_requirements problem)
  set(compiler ${CMAKE_CXX_COMPILER_ID})
  set(version ${CMAKE_CXX_COMPILER_VERSION})
  set(message "")
  if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux")
    set(message "taskscope needs Linux, but this build is for ${CMAKE_SYSTEM_NAME}.")
  elseif((compiler STREQUAL "GNU" AND version VERSION_LESS 12) OR
         (compiler STREQUAL "Clang" AND version VERSION_LESS 16))
    string(CONCAT message "taskscope needs g++ 12 or clang 16, or newer, but ${CMAKE_CXX_COMPILER} "
      "is ${compiler} ${version}. Set CXX to a newer compiler and configure in an empty folder.")
  else()
    find_package(Threads REQUIRED)
    # A project that builds oneTBB itself has the target already.
    if(NOT TARGET TBB::tbb)
      find_package(TBB 2021.8 CONFIG QUIET)
    endif()
    if(NOT TARGET TBB::tbb)
      list(APPEND TBB_CONSIDERED_VERSIONS none)
      list(GET TBB_CONSIDERED_VERSIONS 0 found)
      string(CONCAT message "taskscope needs oneTBB 2021.8 or newer, but found ${found}. Install it "
        "(libtbb-dev on Debian 12 or Ubuntu 24.04, tbb-devel on conda-forge), or add its prefix to "
        "CMAKE_PREFIX_PATH.")
    endif()
  endif()
  set(${problem} "${message}" PARENT_SCOPE)
endfunction()
