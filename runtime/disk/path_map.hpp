// Subtree operations on a std::map whose keys are paths.
#pragma once

#include <string>
#include <utility>
#include <vector>

namespace understudy {

// The first key after all those inside `directory`, since '0' follows '/'.
[[nodiscard]] inline std::string past_subtree(const std::string& directory) { return directory + '0'; }

void erase_subtree(auto& paths, const std::string& root) {
  paths.erase(root);
  paths.erase(paths.lower_bound(root + '/'), paths.lower_bound(past_subtree(root)));
}

template <class Map>
void move_subtree(Map& paths, const std::string& from, const std::string& to) {
  erase_subtree(paths, to);
  std::vector<typename Map::node_type> moved;
  if (auto root = paths.extract(from)) moved.push_back(std::move(root));
  const auto end = paths.lower_bound(past_subtree(from));
  for (auto next = paths.lower_bound(from + '/'); next != end;) moved.push_back(paths.extract(next++));
  for (auto& node : moved) {
    node.key().replace(0, from.size(), to);
    paths.insert(std::move(node));
  }
}

}  // namespace understudy
