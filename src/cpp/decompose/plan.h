// Decides how `decompose_padding` splits a block, or why it will not. Changes nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/block_analysis.h"
#include "core/regions.h"
#include "decompose/trace_keys.h"

namespace padsched {

struct Decomposition {
  struct Piece {
    std::string name;
    core::Region region;
  };
  std::vector<Piece> pieces;        // In the order in which they run. One is the interior.
  std::vector<tir::For> own_loops;  // Those that each piece gets a copy of, outermost first.
  std::vector<std::string> notes;   // Why a padded axis is left whole.
  PieceRules rules;
  bool keeps_order = false;  // Whether loops are shared because arguments may overlap.
};

// `depth` is the position of the first loop that is not shared, among the block's loops.
Decomposition PlanDecomposition(const BlockAnalysis& analysis, std::optional<size_t> depth,
                                const PieceRules& rules = {});

// The name of the block that an edge named `name` was cut from, or nothing if it is no edge's name.
std::optional<std::string> EdgeOrigin(const std::string& name);

}  // namespace padsched
