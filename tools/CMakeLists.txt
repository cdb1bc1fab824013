understudy_layer(tools EXCLUDE "^(main\\.cpp|benchmarks/)")
target_link_libraries(understudy_tools PUBLIC understudy_actors)
