// Builds the loop nest and block of one piece of a decomposition.
#pragma once

#include <cstdint>

#include "rewrite/decomposition.h"

namespace padsched::rewrite {

// How a piece is confined when its limits move with a shared loop, as they do under a tile. TVM
// sizes a tile's buffer from these limits, and which form it understands varies from case to case.
enum class TileBounds : uint8_t {
  kClampedLoops,     // The fastest code: each loop runs over the piece's part of the tile.
  kPredicate,        // Loops run over the whole tile.
  kOpaquePredicate,  // The same, with a predicate that TVM's region analysis passes over.
};

struct PieceNest {
  tir::Stmt nest;
  tir::Block block;
};

// The interior keeps the variables of the original loops, and with them their handles.
PieceNest BuildPiece(const BlockAnalysis& analysis, const Decomposition& plan,
                     const Decomposition::Piece& piece, TileBounds tile_bounds);

// The block's body as it runs in `region`, in terms of the original iterators.
tir::Stmt BodyIn(const BlockAnalysis& analysis, const core::Region& region);

}  // namespace padsched::rewrite
