#include "runtime/log/survey.hpp"

#include "protocol/malformed.hpp"
#include "runtime/log/store_state.hpp"
#include "runtime/log/stored_file.hpp"

namespace understudy {
namespace {

// As in broker-1.data/broker-1/placement/checkpoint.
constexpr int survey_depth_max = 4;

void survey_entry(FileSystem& data, const std::string& path, int depth, StorageSurvey& survey) {
  const auto name = path.substr(path.rfind('/') + 1);
  try {
    if (name == identity_name) {
      const auto file = read_stored_file(data, path);
      if (file && !decode_identity(file->body.span()).cluster_id.empty()) survey.has_registered_broker = true;
    } else if (Journal::owns(name)) {
      refuse_newer_format(data, path);
    } else if (depth < survey_depth_max && !name.ends_with(logs_directory)) {
      const auto prefix = path.empty() ? path : path + '/';
      for (const auto& inner : data.list(path)) survey_entry(data, prefix + inner, depth + 1, survey);
    }
  } catch (const NewerFormat&) {
    throw;
  } catch (const IoError&) {    // NOLINT(bugprone-empty-catch)
  } catch (const Malformed&) {  // NOLINT(bugprone-empty-catch)
  }
}

}  // namespace

StorageSurvey survey_storage(FileSystem& data) {
  StorageSurvey survey;
  survey_entry(data, "", 0, survey);
  return survey;
}

}  // namespace understudy
