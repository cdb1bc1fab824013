find_package(OpenSSL 3 REQUIRED)

understudy_layer(tools EXCLUDE "^(main\\.cpp|benchmarks/)")
target_link_libraries(understudy_tools PUBLIC understudy_actors PRIVATE OpenSSL::Crypto)

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS control/openapi.json)
file(READ control/openapi.json openapi)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/tools/control/openapi.hpp @ONLY
     CONTENT "#pragma once\nnamespace understudy {\nconstexpr const char* openapi = R\"json(@openapi@)json\";\n}\n")
target_compile_definitions(understudy_tools PRIVATE UNDERSTUDY_VERSION="${PROJECT_VERSION}")

add_executable(understudy main.cpp)
target_compile_options(understudy PRIVATE ${UNDERSTUDY_WARNINGS})
target_link_libraries(understudy PRIVATE understudy_tools)
set_target_properties(understudy PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
install(TARGETS understudy)

include(fixture/package.cmake)
