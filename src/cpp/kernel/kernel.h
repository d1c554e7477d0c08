// What every kernel builder takes and returns.
//
// A builder takes a stage, which is the analysis of an unscheduled block of one store or one sum,
// and a part of it. It returns a statement that computes the part, and changes no function.
// Its caller may put loops and other kernels around that, and installs the whole.
#pragma once

#include "analysis/block_analysis.h"
#include "analysis/decisions.h"

namespace padsched {

struct StagePart {
  // For each spatial iterator, within its domain. Empty for all of the stage.
  std::vector<tir::Range> ranges;
  // The loops that the caller puts around the kernel. The ranges may mention their variables.
  std::vector<tir::IterVar> outer_loops;
  // Integers that the caller defines around the kernel, and of which nothing is known.
  std::vector<tir::Var> named_values;
  // If there are ranges, this may move each load and store to a buffer of the caller's.
  std::function<tir::Node(const tir::Node&)> relocate;
};

struct Kernel {
  tir::Stmt code;
  std::vector<NestReport> nests;
};

// The part as a stage of its own: one store, in loops that start at zero. A reduction's loops
// stay, as a tir::Sum.
BlockAnalysis Restrict(const BlockAnalysis& stage, const StagePart& part);

// A stage with the name and the surroundings of `like`, and a spatial axis for each of `sizes`.
// `body` is given their iterators.
BlockAnalysis MakeStage(const BlockAnalysis& like, const std::vector<core::Expr>& sizes,
                        const std::function<tir::Stmt(const std::vector<tir::Expr>&)>& body);

// Its loops, empty. They take over the iterators' variables, so the body needs no rewriting.
std::vector<tir::For> PlainLoops(const BlockAnalysis& analysis);

// The body, with zero for each iterator that takes no other value.
tir::Stmt WithoutUnitAxes(const BlockAnalysis& analysis);

// The function, with an opaque block that runs `code` in the place of the last of `blocks`, and
// without the others. Each is unscheduled. A buffer that they write and `code` does not is dropped.
tir::Function InstallKernel(const std::vector<BlockSite>& blocks, const tir::Stmt& code);

}  // namespace padsched
