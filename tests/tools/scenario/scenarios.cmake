understudy_test(tools/scenario understudy_tools understudy_cluster)

file(GLOB scenarios CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/scenarios/*.scenario)
foreach(scenario ${scenarios})
  cmake_path(GET scenario STEM name)
  file(STRINGS ${scenario} opening REGEX "^up .*--mode")
  foreach(mode zookeeper kraft)
    if(NOT opening OR opening MATCHES "--mode ${mode}")
      add_test(NAME Scenario.Simulated.${mode}.${name} COMMAND understudy scenario ${scenario} --mode ${mode} --seeds 10)
      add_test(NAME Scenario.Live.${mode}.${name} COMMAND understudy scenario ${scenario} --mode ${mode} --live)
    endif()
  endforeach()
endforeach()

# A project of its own finds the installed package, and builds and runs a test with it.
set(package ${CMAKE_CURRENT_BINARY_DIR}/package)
add_test(NAME Package.Installs COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${package}/prefix)
add_test(NAME Package.BuildsAnotherProjectsTests
         COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${PROJECT_SOURCE_DIR}/docs/recipes/gtest ${package}/build
                 --build-generator ${CMAKE_GENERATOR}
                 --build-options -DCMAKE_PREFIX_PATH=${package}/prefix -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
                 --test-command orders_test)
set_tests_properties(Package.Installs PROPERTIES FIXTURES_SETUP package)
set_tests_properties(Package.BuildsAnotherProjectsTests PROPERTIES FIXTURES_REQUIRED package TIMEOUT 900)
