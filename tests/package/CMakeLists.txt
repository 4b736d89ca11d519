set_property(DIRECTORY PROPERTY LABELS once)

set(checks installed headers asio fetched tgz library_alone requirements layers)
find_program(DPKG_DEB dpkg-deb)
if(DPKG_DEB)
  list(APPEND checks deb)
endif()

foreach(check IN LISTS checks)
  add_test(NAME package.${check} COMMAND bash ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${check}
    ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR})
  set_property(TEST package.${check} PROPERTY ENVIRONMENT
    CXX=${CMAKE_CXX_COMPILER} CMAKE_GENERATOR=${CMAKE_GENERATOR} TBB_DIR=${TBB_DIR})
endforeach()
