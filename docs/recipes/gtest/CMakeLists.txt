cmake_minimum_required(VERSION 3.25)
project(orders CXX)

find_package(GTest REQUIRED)
find_package(understudy 0.1 REQUIRED)

add_executable(orders_test orders_test.cpp)
target_link_libraries(orders_test PRIVATE understudy::gtest GTest::gtest_main rdkafka++)
