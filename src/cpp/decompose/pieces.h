// Builds the loop nest and block of one piece of a decomposition.
#pragma once

#include <cstdint>

#include "decompose/plan.h"

namespace padsched {

// What TVM gets to see of a piece's limits. It sizes a tile's buffer from the loops and predicates
// around each access, and loses track when it joins several limits that move with the tile.
struct PieceForm {
  enum class Guard : uint8_t {
    kPlain,            // The piece's limits are part of the block's predicate, as they are.
    kHiddenOnEdges,    // Plain in the interior, and hidden in the edges.
    kHidden,           // `guard or <opaque false>`, from which TVM learns nothing.
    kBesidePredicate,  // Hidden, and TVM sees the block's own predicate, as in the whole block.
    kNamed,  // As that, but the guard is a `uint32` variable, which lasts through `split`.
  };
  enum class Loops : uint8_t {
    kShrunk,    // To the range in which the guard can hold.
    kNarrowed,  // Only those that do not move with a tile.
    kWhole,
  };
  // TVM may fail to cancel a start in the binding against that in the body.
  enum class Starts : uint8_t { kZero, kZeroIfConstant };

  Guard guard = Guard::kPlain;
  Loops loops = Loops::kShrunk;
  Starts starts = Starts::kZero;
};

struct PieceNest {
  tir::Stmt nest;
  tir::Block block;
  bool needs_predicate = false;  // Whether only a predicate keeps an iterator within its domain.
};

// The interior keeps the variables of the original loops, and with them their handles.
PieceNest BuildPiece(const BlockAnalysis& analysis, const Decomposition& plan,
                     const Decomposition::Piece& piece, PieceForm form);

}  // namespace padsched
