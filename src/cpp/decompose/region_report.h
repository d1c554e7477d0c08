// What `explain` says of the regions of each padded block, as plain data.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tir/stmt.h"

namespace padsched {

struct RegionReport {
  std::string name;
  bool is_interior = false;
  std::vector<std::string> ranges;        // As Python slices.
  std::vector<std::vector<int64_t>> box;  // Their ends, for typical values of any symbols.
  double share = 0;                       // Of the block's elements.
  std::string source;
};

struct BlockReport {
  std::string name;
  std::vector<std::string> axes;
  bool is_decomposed = false;
  bool is_static = true;
  std::vector<RegionReport> regions;
  std::vector<std::string> notes;
  std::optional<std::string> refusal;
};

// Reports on the block called `name`, or else on each block that has boundary logic.
std::vector<BlockReport> ReportRegions(const tir::Function& function,
                                       const std::optional<std::string>& name);

}  // namespace padsched
