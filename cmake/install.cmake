# What `cmake --install` and cpack deliver. No installed file names its prefix, so it can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/taskscope)

# Each target has an export file of its own, so that a user of one needs none of the other's
# dependencies.
function(taskscope_install target)
  set_target_properties(${target} PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
  install(TARGETS ${target} EXPORT ${target} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT ${target} NAMESPACE taskscope:: FILE ${target}-targets.cmake
    DESTINATION ${config_folder})
  install(DIRECTORY ${ARGN} TYPE INCLUDE)
endfunction()

taskscope_install(taskscope core/include/ joiners/include/)
if(TARGET taskscope_integration)
  taskscope_install(taskscope_integration integration/include/)
  set_property(TARGET taskscope_integration APPEND PROPERTY INSTALL_RPATH $ORIGIN)
endif()

write_basic_package_version_file(taskscope-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/taskscope-config.cmake cmake/requirements.cmake
  ${PROJECT_BINARY_DIR}/taskscope-config-version.cmake DESTINATION ${config_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ DEB)
  set(CPACK_PACKAGE_CONTACT "The taskscope project")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_NAME libtaskscope-dev)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libtbb-dev (>= 2021.8)")
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libspdlog-dev")
  include(CPack)
endif()
