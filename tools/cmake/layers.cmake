# Compiles the target's sources one folder at a time. Most of a file's cost is in the headers and templates that its
# neighbours use too, so this is several times quicker. The price is that a folder's private names must differ.
function(understudy_compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    string(REPLACE ${PROJECT_BINARY_DIR}/ "" folder "${folder}")
    string(REPLACE ${CMAKE_CURRENT_SOURCE_DIR}/ "" folder "${folder}")
    string(MAKE_C_IDENTIFIER "${target}/${folder}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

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
  cmake_language(EVAL CODE "cmake_language(DEFER CALL understudy_compile_by_folder understudy_${name})")
endfunction()
