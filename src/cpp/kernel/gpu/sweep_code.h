// The code in which the threads of a block run one sweep, a cell at a time.
//
// A cell that sticks out of its stage is still computed whole, so that its vectors and its shared
// loads stay as they are. Its loads are then clamped into their buffers, and only the positions
// that exist are written or reduced. No position that exists reads the others.
#pragma once

#include <unordered_map>

#include "kernel/gpu/box_plan.h"
#include "tir/sum.h"

namespace padsched {

// By the id of a member's output, a thread's array of its values or of its totals.
using Arrays = std::unordered_map<const void*, tir::Buffer>;

class SweepWriter {
 public:
  SweepWriter(const BoxProgram& program, const BoxPlan& plan, int vector_bytes, Launch& launch);

  // For the box at `corner`. A reduction's terms go into `totals`, which have an element for each
  // position of a cell along the axes that stay.
  tir::Stmt Run(size_t number, const Exprs& corner, const Arrays& totals,
                const Registers& registers);
  // At one position that exists, with the first element of each of `totals`.
  tir::Stmt End(const Sweep& sweep, const Exprs& position, const Arrays& totals,
                const Registers& registers);

 private:
  struct Place;
  struct Cell;
  struct TileOf {
    tir::Buffer indexed;  // It has the axes of its stage, and stands for the shared array.
    size_t sweep;
  };

  tir::Stmt RunCells(const Place& place, const Arrays& totals, const Registers& registers);
  Cell CellAt(const Place& place, const Exprs& digits, Registers& registers) const;
  tir::Stmt Compute(const Place& place, const Cell& cell, Arrays values, const Arrays& totals,
                    const Registers& registers);
  tir::Expr Relocated(const tir::Expr& value, const core::Facts& facts, const Place& place,
                      const Cell& cell, const Arrays& values) const;
  tir::Expr FromTile(const tir::Load& load, const TileOf& tile, const core::Facts& facts,
                     const Place& place) const;
  tir::Expr Clamped(const tir::Expr& index, const core::Expr& size, const core::Facts& facts) const;
  tir::Stmt AddUpWindow(const tir::Store& so_far, const tir::Sum& sum, const ThreadWork& work,
                        const Registers& registers);

  const BoxProgram* program_;
  const BoxPlan* plan_;
  int vector_bytes_;
  Launch* launch_;
  Translator* translator_;
  std::unordered_map<const void*, TileOf> tiles_;
  // They stand for an element's number in its cell, among the totals, and along each axis of a
  // span.
  tir::Var slot_;
  tir::Var total_slot_;
  std::vector<core::Iterator> places_;
};

}  // namespace padsched
