// Decides how `decompose_padding` splits a block, or why it will not. Changes nothing.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/block_analysis.h"
#include "core/regions.h"

namespace padsched {

// The later steps of a stored trace rely on the pieces that its format stands for.
enum class CutFormat : uint8_t {
  k1 = 1,  // As the next, with named guards under tiles of symbolic size.
  k2,      // Arguments of different shapes do not overlap, and read regions are points.
  k3,
  kLatest = k3,
};

struct Decomposition {
  struct Piece {
    std::string name;
    core::Region region;
  };
  std::vector<Piece> pieces;        // In the order in which they run. One is the interior.
  std::vector<tir::For> own_loops;  // Those that each piece gets a copy of, outermost first.
  std::vector<std::string> notes;   // Why a padded axis is left whole.
  CutFormat format = CutFormat::kLatest;
  bool keeps_order = false;  // Whether loops are shared because arguments may overlap.
};

// `depth` is the position of the first loop that is not shared, among the block's loops.
Decomposition PlanDecomposition(const BlockAnalysis& analysis, std::optional<size_t> depth,
                                CutFormat format = CutFormat::kLatest);

// The name of the block that an edge named `name` was cut from, or nothing if it is no edge's name.
std::optional<std::string> EdgeOrigin(const std::string& name);

}  // namespace padsched
