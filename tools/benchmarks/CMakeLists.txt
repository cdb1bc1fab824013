add_library(bench_connection STATIC connection.cpp)
target_include_directories(bench_connection PUBLIC ${PROJECT_BINARY_DIR}/layers/tools)
target_link_libraries(bench_connection PUBLIC understudy_protocol)

add_executable(bench_load load.cpp brokers.cpp workloads.cpp coordination.cpp history.cpp latency.cpp leadership.cpp)
target_link_libraries(bench_load PRIVATE bench_connection Threads::Threads)

add_executable(bench_mock mock.cpp)
target_link_libraries(bench_mock PRIVATE rdkafka)

add_executable(bench_floor floor.cpp)
target_link_libraries(bench_floor PRIVATE understudy_protocol)

set_target_properties(bench_load bench_mock bench_floor PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
foreach(target bench_connection bench_load bench_mock bench_floor)
  target_compile_options(${target} PRIVATE ${UNDERSTUDY_WARNINGS})
endforeach()
