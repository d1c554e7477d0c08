// Cuts loops in place, as their policies direct: prologue, steady state, epilogue.
#pragma once

#include <string>
#include <vector>

#include "analysis/loop_nest.h"
#include "core/cost_model.h"
#include "core/policy.h"

namespace padsched {

struct LoopDecision {
  std::string loop;
  core::Policy policy = core::Policy::kAuto;
  bool is_cut = false;
  std::string reason;
};

// What became of one outermost loop.
struct NestReport {
  std::string block;
  std::vector<LoopDecision> loops;  // Those with a policy or with boundary logic.
  int bodies = 1;
};

// Partitions a nest whose blocks have no iterators, and fills in `report`, which comes with the
// block's name. A nest in which no loop is cut is returned as it came. Refuses an ALWAYS that has
// nothing to cut.
tir::Stmt PartitionNest(const tir::For& nest, const Scope& scope, const core::Machine& machine,
                        Translator& translator, NestReport& report);

// The pass. It cuts once TVM has placed and sized the buffers, so that no cut can enlarge one.
// A function in which no loop is cut is returned as it came.
tir::Function PartitionLoops(const tir::Function& function, const core::Machine& machine,
                             std::vector<NestReport>& reports);

}  // namespace padsched
