// The picture of the cluster that the committed log gives, on a voter or a broker.
#pragma once

#include <functional>
#include <span>

#include "actors/controller/image.hpp"
#include "protocol/messages/quorum.hpp"
#include "runtime/context.hpp"

namespace understudy {

[[nodiscard]] Bytes pack_records(std::span<const MetadataRecord> records);

// Records that build an equal image.
[[nodiscard]] std::vector<MetadataRecord> records_of(const ClusterImage& image);

class ReplayedMetadata {
 public:
  // Is given each entry's records once the image has them, and nothing after a snapshot.
  using Applied = std::function<void(const std::vector<MetadataRecord>*)>;

  [[nodiscard]] const ClusterImage& image() const { return image_; }
  [[nodiscard]] Offset end() const { return end_; }

  // Passes over what it has already. False, with nothing done, if the stretch would leave a gap. `epoch` is the
  // node's own.
  bool apply(Context& context, ControllerEpoch epoch, const LogStretch& stretch, const Applied& applied);

 private:
  ClusterImage image_;
  Offset end_ = 0;
};

}  // namespace understudy
