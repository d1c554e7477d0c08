// Orders a group of stages for one GPU kernel, in which each block takes a box of the result.
//
// A sweep is some stages that one thread computes at the same positions, so that their values pass
// in registers. Between sweeps they pass through tiles of shared memory. For an unsharp mask:
//
//   sweep 0   rows = blur x along its rows      the box, and the rows around it, to a tile
//   sweep 1   blur = blur rows along columns    the box, in registers
//             out = x + (x - blur) * amount     the box, to memory
//
// The last sweep's positions are the box. A reduction over whole axes has its terms there.
#pragma once

#include "analysis/long_reduction.h"
#include "analysis/reach.h"
#include "kernel/gpu/block_grid.h"

namespace padsched {

// The positions of one axis that a block computes.
struct Span {
  std::optional<size_t> along;  // The axis of the box that it follows. Without one, it is all.
  Reach reach;
};

struct Member {
  tir::Buffer output;
  bool is_written = false;  // To memory, by the block whose box holds the position.
  bool is_tiled = false;
  std::optional<Total> total = std::nullopt;  // If its values are the terms of a reduction.
};

struct Sweep {
  BlockAnalysis stage;  // Its body has a store for each member, which may be of a window's Sum.
  std::vector<Member> members;
  std::vector<Span> spans;
  int level = 0;  // It reads the tiles of higher levels.
};

// What a block does with its totals: a sweep in which a load of a reduction's terms is their total.
struct Ending {
  Sweep sweep;
  // For each of its axes, that of the box. One without counts the parts of box_kernel.h, unless its
  // size is 1.
  std::vector<std::optional<size_t>> axes;
  core::Cond when;
};

struct BoxProgram {
  std::vector<Sweep> sweeps;
  std::vector<bool> is_reduced;  // For each axis of the box.
  std::vector<Ending> endings;   // None without a reduction.
};

// Those of a sweep over the box itself.
std::vector<Span> SpansOfBox(const Exprs& sizes);

// Which of a stage's axes `index` is a window along, and its reach.
std::optional<std::pair<size_t, Reach>> FindStep(const core::Expr& index,
                                                 const BlockAnalysis& stage);

// The stages share a translator. Refuses unless each read between them is proved to lie within what
// a block has, and all that is written or reduced has one shape.
BoxProgram PlanSweeps(const std::vector<BlockAnalysis>& stages);

}  // namespace padsched
