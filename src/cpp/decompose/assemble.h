// `decompose_padding`: replaces a padded block by an in-bound copy and edge blocks.
#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "decompose/plan.h"

namespace padsched {

// All that a schedule needs to take the change over.
struct DecomposedFunction {
  tir::Block root;
  std::vector<std::pair<tir::Block, tir::Block>> kept_blocks;
  std::vector<std::string> edge_names;
  PieceTraits traits;
};

// Refuses if every way to build the pieces would enlarge a lowered buffer.
DecomposedFunction AssemblePieces(const BlockAnalysis& analysis, const Decomposition& plan);

}  // namespace padsched
