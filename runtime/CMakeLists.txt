find_package(OpenSSL 3 REQUIRED)
find_package(spdlog REQUIRED)

understudy_layer(runtime)
target_link_libraries(understudy_runtime PUBLIC understudy_protocol
                      PRIVATE caf_core caf_io OpenSSL::SSL re2 spdlog::spdlog Threads::Threads)
