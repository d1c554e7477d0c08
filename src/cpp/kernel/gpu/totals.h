// Combines the totals of a block's threads, through shared memory and in a fixed order.
//
// TVM's own reduction across threads, which dlight's rules use, orders its terms by the target's
// warps, and takes one value of each thread. This is the same code on every target.
#pragma once

#include "kernel/gpu/sweep_code.h"

namespace padsched {

class Totals {
 public:
  Totals(const BoxProgram& program, const BoxPlan& plan, Launch& launch);

  const Arrays& arrays() const { return arrays_; }
  tir::Stmt Start() const;

  // The code for a position of the box, along its axes that stay, and for the block's totals there.
  using End = std::function<tir::Stmt(const Exprs&, const Arrays&, const Registers&)>;
  // It has barriers, so no condition may enclose it.
  tir::Stmt Combine(const End& end, const Registers& registers);

 private:
  Arrays NewArrays(int64_t size, bool is_shared) const;
  tir::Stmt Share(const Arrays& shared, Registers registers) const;
  // For each of the shared totals from `first` on, `stride` apart and before `end`, in that order.
  tir::Stmt Gather(const Arrays& into, const Arrays& shared, const core::Expr& first,
                   int64_t stride, int64_t end) const;
  tir::Expr Index(const core::Expr& index) const;

  Launch* launch_;
  std::vector<Member> members_;
  std::vector<bool> is_reduced_;
  Extents threads_;
  // With 1 for each reduced axis.
  Extents cell_;
  Extents box_;
  Arrays arrays_;
};

}  // namespace padsched
