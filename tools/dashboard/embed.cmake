# cmake -DOUTPUT=FILE -DFILES=LIST -P embed.cmake writes the source file that defines `dashboard_files`.
set(entries "")
set(count 0)
macro(add_entry name)
  string(APPEND entries "  {\"${name}\", R\"dashboard(${text})dashboard\"sv},\n")
  math(EXPR count "${count} + 1")
endmacro()

set(examples "")
foreach(path ${FILES})
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  add_entry(${name})
  if(name MATCHES "^(.*)\\.scenario$")
    string(APPEND examples "${CMAKE_MATCH_1}\n")
  endif()
endforeach()
set(text "${examples}")
add_entry(examples.txt)

file(WRITE ${OUTPUT} "#include <array>

#include \"tools/dashboard/files.hpp\"

using namespace std::string_view_literals;

constexpr std::array<understudy::DashboardFile, ${count}> files{{
${entries}}};

std::span<const understudy::DashboardFile> understudy::dashboard_files() { return files; }
")
