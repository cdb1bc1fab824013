understudy_layer(protocol EXCLUDE "^generator/")
target_compile_definitions(understudy_protocol PUBLIC MSGPACK_NO_BOOST)
target_link_libraries(understudy_protocol PUBLIC fmt::fmt PRIVATE isal z snappy lz4 zstd)

add_executable(understudy_generator generator/emit.cpp generator/layouts.cpp generator/main.cpp generator/parse.cpp)
target_include_directories(understudy_generator PRIVATE ${PROJECT_BINARY_DIR}/layers/protocol)
# It runs for milliseconds, and the whole build waits for it to compile.
target_compile_options(understudy_generator PRIVATE ${UNDERSTUDY_WARNINGS} -O0)

set(generated_root ${PROJECT_BINARY_DIR}/generated)
set(generated_dir ${generated_root}/protocol/kafka)
file(MAKE_DIRECTORY ${generated_dir})
file(GLOB schemas CONFIGURE_DEPENDS schema/*.schema)
set(generated ${generated_dir}/all.hpp ${generated_dir}/all.cpp ${generated_dir}/layouts.cpp)
foreach(schema ${schemas})
  cmake_path(GET schema STEM name)
  list(APPEND generated ${generated_dir}/${name}.hpp ${generated_dir}/${name}.cpp)
endforeach()
add_custom_command(
  OUTPUT ${generated}
  COMMAND understudy_generator ${generated_dir} ${schemas}
  DEPENDS understudy_generator ${schemas}
  COMMENT "Generating Kafka's codecs"
  VERBATIM)
target_sources(understudy_protocol PRIVATE ${generated})
target_include_directories(understudy_protocol PUBLIC $<BUILD_INTERFACE:${generated_root}>)
