set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
endif()
if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

add_compile_options(-ffunction-sections -fdata-sections)
add_link_options(-fuse-ld=gold -Wl,--gc-sections -Wl,--as-needed)

if(UNDERSTUDY_SANITIZE)
  # Optimising instrumented code takes longer than the tests do.
  add_compile_options(-fsanitize=${UNDERSTUDY_SANITIZE} -fno-sanitize-recover=all -O0 -g1)
  # Asio has fences, which ThreadSanitizer does not model. Our own code orders its threads with mutexes.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  add_link_options(-fsanitize=${UNDERSTUDY_SANITIZE})
endif()

# Designated initialisers leave fields at their defaults on purpose. GCC 12's flow warnings misfire inside libstdc++.
set(UNDERSTUDY_WARNINGS -Wall -Wextra $<$<BOOL:${PROJECT_IS_TOP_LEVEL}>:-Werror> -Wno-missing-field-initializers
    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized -Wno-restrict -Wno-stringop-overflow -Wno-stringop-overread -Wno-array-bounds>)
# GCC takes the source files of a folder's unit for headers.
list(APPEND UNDERSTUDY_WARNINGS $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
# Clang warns of libstdc++ 12's own use of get_temporary_buffer, and of captured constants.
list(APPEND UNDERSTUDY_WARNINGS $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations -Wno-unused-lambda-capture>)

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)
