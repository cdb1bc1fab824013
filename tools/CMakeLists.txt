find_package(OpenSSL 3 REQUIRED)

understudy_layer(tools EXCLUDE "^(main\\.cpp|benchmarks/)")
target_link_libraries(understudy_tools PUBLIC understudy_actors PRIVATE OpenSSL::Crypto)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS control/openapi.json)
file(READ control/openapi.json openapi)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/tools/control/openapi.hpp @ONLY
     CONTENT "#pragma once\nnamespace understudy {\nconstexpr const char* openapi = R\"json(@openapi@)json\";\n}\n")
target_compile_definitions(understudy_tools PRIVATE UNDERSTUDY_VERSION="${PROJECT_VERSION}")

file(GLOB dashboard_files CONFIGURE_DEPENDS dashboard/*.html dashboard/*.css dashboard/*.js dashboard/*.svg
     ${PROJECT_SOURCE_DIR}/configs/scenarios/*.scenario)
set(dashboard_source ${PROJECT_BINARY_DIR}/generated/tools/dashboard/files.cpp)
add_custom_command(OUTPUT ${dashboard_source} DEPENDS dashboard/embed.cmake ${dashboard_files} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=${dashboard_source} "-DFILES=${dashboard_files}"
                           -P ${CMAKE_CURRENT_SOURCE_DIR}/dashboard/embed.cmake COMMENT "Embedding the dashboard")
target_sources(understudy_tools PRIVATE ${dashboard_source})

add_executable(understudy main.cpp)
target_compile_options(understudy PRIVATE ${UNDERSTUDY_WARNINGS})
target_link_libraries(understudy PRIVATE understudy_tools)
set_target_properties(understudy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(fixture/package.cmake)
if(PROJECT_IS_TOP_LEVEL)
  include(cmake/program_package.cmake)
endif()
