find_package(GTest REQUIRED)
include(GoogleTest)

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/layers/tests)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_BINARY_DIR}/layers/tests/tests SYMBOLIC)

# Makes one program, such as test_actors_replica, from the source files of one folder.
function(understudy_test folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  string(REPLACE "/" "_" name test_${folder})
  add_executable(${name} ${sources})
  target_include_directories(${name} PRIVATE ${PROJECT_BINARY_DIR}/layers/tests)
  # Tests spend their time in the libraries, so optimising them would only slow the build.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${ARGN} GTest::gtest_main)
  if(understudy_tools IN_LIST ARGN)
    target_compile_definitions(${name} PRIVATE UNDERSTUDY_PROGRAM="$<TARGET_FILE:understudy>"
                                               UNDERSTUDY_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
    add_dependencies(${name} understudy)
  endif()
  if(rdkafka IN_LIST ARGN)
    target_sources(${name} PRIVATE support/c11_threads.cpp)
  endif()
  understudy_compile_by_folder(${name})
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 900)
endfunction()

understudy_test(protocol understudy_protocol rapidcheck)

understudy_test(runtime understudy_runtime)
understudy_test(runtime/log understudy_runtime)
understudy_test(runtime/script understudy_runtime)
understudy_test(runtime/settings understudy_runtime)

foreach(role zookeeper controller replica broker cluster coordinator group transaction)
  understudy_test(actors/${role} understudy_actors)
endforeach()

understudy_test(tools understudy_tools)
understudy_test(tools/exec understudy_tools)
understudy_test(tools/simulation understudy_tools)
if(NOT UNDERSTUDY_SANITIZE)
  add_test(NAME Simulate.HundredsOfSeedsPass COMMAND understudy simulate --seed 37 --seeds 264 --no-shrink)
  set_tests_properties(Simulate.HundredsOfSeedsPass PROPERTIES RUN_SERIAL ON TIMEOUT 900)
endif()
include(tools/scenario/scenarios.cmake)

understudy_test(clients understudy_tools bench_connection rdkafka++ rdkafka)

# Registers a Python test of tests/clients/ that needs more than the C++ toolchain. `tools/test --clients` runs these.
function(understudy_client_test name)
  add_test(NAME ${name} COMMAND python3 -m unittest tests.clients.${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES LABELS clients TIMEOUT 900 ENVIRONMENT UNDERSTUDY_PROGRAM=$<TARGET_FILE:understudy>)
endfunction()

understudy_client_test(million_records_test.MillionRecords.test_kcat)
understudy_client_test(million_records_test.MillionRecords.test_java)
understudy_client_test(kafka_tools_test)
understudy_client_test(tutorial_test)

# Real Kafka takes every core, and its timeouts suffer if it must share them.
add_test(NAME Differential.RepliesMatchKafka COMMAND python3 -B -m tests.differential $<TARGET_FILE:understudy>
         WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(Differential.RepliesMatchKafka PROPERTIES LABELS clients RUN_SERIAL ON TIMEOUT 900)
understudy_client_test(election_parity_test)
set_tests_properties(election_parity_test PROPERTIES RUN_SERIAL ON)
foreach(library java_classic java_consumer_protocol franz_go sarama aiokafka)
  understudy_client_test(libraries_test.Libraries.test_${library})
endforeach()
understudy_client_test(applications_test.Streams.test_word_count)
understudy_client_test(applications_test.Connect.test_file_source_and_sink)
understudy_client_test(zookeeper_test)
understudy_client_test(zookeeper_differential_test)
foreach(framework pytest junit go)
  understudy_client_test(recipes_test.Recipes.test_${framework})
endforeach()
