understudy_layer(protocol EXCLUDE "^generator/")
target_compile_definitions(understudy_protocol PUBLIC MSGPACK_NO_BOOST)
target_link_libraries(understudy_protocol PUBLIC fmt::fmt PRIVATE isal z snappy lz4 zstd)
