// Turns schema files into Kafka's codecs: understudy_generator OUTPUT_DIRECTORY SCHEMA_FILE...
#include <fstream>
#include <iostream>
#include <sstream>
#include <stdexcept>

#include "protocol/generator/schema.hpp"

namespace understudy::generator {
namespace {

// An untouched file spares everything that includes it a rebuild.
void write_if_changed(const std::string& path, const std::string& text) {
  std::ostringstream existing;
  existing << std::ifstream(path).rdbuf();
  if (existing.str() == text) return;
  std::ofstream file(path);
  if (!(file << text).flush()) throw std::runtime_error("cannot write " + path);
}

void generate(const std::string& directory, const std::vector<std::string>& schema_paths) {
  std::vector<Schema> schemas;
  for (const auto& path : schema_paths) {
    const auto& schema = schemas.emplace_back(parse_schema(path));
    write_if_changed(directory + "/" + schema.name + ".hpp", emit_header(schema));
    write_if_changed(directory + "/" + schema.name + ".cpp", emit_source(schema));
  }
  write_if_changed(directory + "/all.hpp", emit_index_header(schemas));
  write_if_changed(directory + "/all.cpp", emit_index_source(schemas));
  write_if_changed(directory + "/layouts.cpp", emit_layouts(schemas));
}

}  // namespace
}  // namespace understudy::generator

int main(int argc, char** argv) {
  if (argc < 3) {
    std::cerr << "usage: understudy_generator OUTPUT_DIRECTORY SCHEMA_FILE...\n";
    return 2;
  }
  try {
    understudy::generator::generate(argv[1], {argv + 2, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
  return 0;
}
