// The parts of a kernel in which each block fills a tile of shared memory, waits, and then reads
// it.
//
// A block takes a box of the output. If all that it loads lies in the interior, it fills its tile
// with no boundary logic. The barrier stands under no condition, as WGSL and TVM both demand.
#pragma once

#include <numeric>

#include "analysis/decisions.h"
#include "kernel/gpu/launch.h"

namespace padsched {

using Extents = std::vector<int64_t>;

inline int64_t Volume(const Extents& extents) {
  return std::accumulate(extents.begin(), extents.end(), int64_t{1}, std::multiplies<>());
}

// Of the stage's output. Refuses an empty one.
Exprs SizesOf(const BlockAnalysis& stage);
std::vector<size_t> InOrder(size_t rank);
// Of a tile in memory.
int64_t BytesOf(const Extents& extents, tir::DataType element);

struct BlockBox {
  Exprs origin;
  core::Cond exists;
};

// The boxes of `extents` that cover `sizes`, along each axis, and the corner of one of them.
Exprs CountBoxes(const Exprs& sizes, const Extents& extents, const Launch& launch);
Exprs CornerOfBox(const core::Expr& number, const Exprs& sizes, const Extents& extents,
                  const Launch& launch, Registers& registers);

// Sets the grid, with a block for each box of `extents` that covers `sizes`.
BlockBox PlaceBoxes(const Exprs& sizes, const Extents& extents, int64_t threads, Launch& launch,
                    Registers& registers);

// A box of the values of some axes, and where each lies in shared memory.
struct Tile {
  tir::Buffer memory;
  std::vector<core::Iterator> axes;
  Exprs origin;
  Extents extents;
  Extents strides;  // As StridesOf gives them.
};

// The size in memory, and then the stride of each axis. A row has an odd number of elements, so
// that a column spans all banks.
Extents StridesOf(const Extents& extents);

// The threads of a block share out the elements of `tile` that lie in the domain of its axes, and
// run `make_store(slot)` for each. Adjacent threads take adjacent ones along the last of `order`.
// Nothing is tested of an element beyond `holds`, which is known, and the domain.
tir::Stmt ForEachInTile(const Tile& tile, const std::vector<size_t>& order, const core::Cond& holds,
                        const std::function<tir::Store(const tir::Expr&)>& make_store,
                        Launch& launch, const Registers& registers);

// Puts `value` of each element in the tile. `source` is the stage whose axes those are, if any.
tir::Stmt FillTile(const Tile& tile, const std::vector<size_t>& order, const tir::Expr& value,
                   const BlockAnalysis* source, Launch& launch, const Registers& registers);

NestReport ReportOfBlocks(const BlockAnalysis& source);

}  // namespace padsched
