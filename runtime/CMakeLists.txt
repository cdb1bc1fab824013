find_package(spdlog REQUIRED)

understudy_layer(runtime)
target_link_libraries(understudy_runtime PUBLIC understudy_protocol PRIVATE caf_core spdlog::spdlog Threads::Threads)
