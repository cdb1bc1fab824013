# The program and its manual, as `cmake --install` and the .deb lay them out.
install(TARGETS understudy COMPONENT program)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/LICENSE TYPE DOC COMPONENT program)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs ${PROJECT_SOURCE_DIR}/configs TYPE DOC COMPONENT program
        PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/protocol/schema DESTINATION ${CMAKE_INSTALL_DOCDIR}/protocol COMPONENT program)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS ${PROJECT_BINARY_DIR} understudy program /)
set(CPACK_PACKAGE_CONTACT "The understudy project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Kafka cluster in one process")
set(CPACK_PACKAGE_DESCRIPTION "It replicates and elects leaders, breaks on command, and replays a failure from a seed.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
