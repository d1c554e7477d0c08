// Builds the loop nest and block of one piece of a decomposition.
#pragma once

#include <cstdint>

#include "decompose/plan.h"

namespace padsched {

// How a piece is confined. TVM sizes a tile's buffer from the loops and predicates around its
// accesses, and loses track of limits that move with the tile. It learns nothing from a hidden
// guard, so that each piece appears to write what the block did.
enum class TileBounds : uint8_t {
  kClampedLoops,  // The fastest code: each loop runs over the piece's part of the tile.
  kGuardedTile,   // A hidden guard for the limits that move with an outer loop.
  kGuardedWhole,  // A hidden guard for all limits.
};

struct Confinement {
  TileBounds bounds;
  // Whether the guard is a variable, or else `guard or <opaque false>`. The first is an int8, which
  // TVM cannot vectorize and WebGPU lacks. With the second, TVM ignores the predicate of a ragged
  // tile.
  bool is_guard_named = false;
};

struct PieceNest {
  tir::Stmt nest;
  tir::Block block;
};

// The interior keeps the variables of the original loops, and with them their handles.
PieceNest BuildPiece(const BlockAnalysis& analysis, const Decomposition& plan,
                     const Decomposition::Piece& piece, Confinement confinement);

// The block's body as it runs in `region`, in terms of the original iterators.
tir::Stmt BodyIn(const BlockAnalysis& analysis, const core::Region& region);

}  // namespace padsched
