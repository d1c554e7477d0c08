// Builds the loop nest and block of one piece of a decomposition.
#pragma once

#include <cstdint>

#include "decompose/plan.h"

namespace padsched {

// What TVM gets to see of a piece's limits. It sizes a tile's buffer from the loops and predicates
// around each access, and loses track when it joins several limits that move with the tile.
enum class Confinement : uint8_t {
  kPlain,
  kHiddenOnEdges,  // `guard or <opaque false>`, from which TVM learns nothing.
  kHidden,
  kWholeLoops,  // That, in the block's own loops.
  // A hidden guard, and TVM sees the block's own predicate, so that each piece looks as the block
  // did. Only the loops that do not move with a tile are narrowed.
  kRaggedTile,
  kNamed,       // That, with the guard in an int8, which lasts through `split` but is not WebGPU's.
  kNamedWhole,  // That, in the block's own loops, and with no symbolic `start`.
};

struct PieceNest {
  tir::Stmt nest;
  tir::Block block;
};

// The interior keeps the variables of the original loops, and with them their handles.
PieceNest BuildPiece(const BlockAnalysis& analysis, const Decomposition& plan,
                     const Decomposition::Piece& piece, Confinement confinement);

}  // namespace padsched
