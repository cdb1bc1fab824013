# Declares the library for the current top-level folder, from every source file under it.
#
# A layer's include directory holds one link, to the layer itself. So a header resolves only for the targets that link
# its layer, and an import that points up does not compile.
function(understudy_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "EXCLUDE" "")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(layer_EXCLUDE)
    list(FILTER sources EXCLUDE REGEX ${layer_EXCLUDE})
  endif()
  set(include_dir ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${include_dir})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${include_dir}/${name} SYMBOLIC)
  add_library(understudy_${name} STATIC ${sources})
  target_include_directories(understudy_${name} PUBLIC $<BUILD_INTERFACE:${include_dir}>)
  target_compile_options(understudy_${name} PRIVATE ${UNDERSTUDY_WARNINGS})
endfunction()
