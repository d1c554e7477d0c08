// Cuts loops in place, as their policies direct: an edge, the interior and another edge.
#pragma once

#include <vector>

#include "partition/loop_judge.h"

namespace padsched {

// Partitions a nest whose blocks have no iterators, and fills in `report`, which comes with the
// block's name. A nest in which no loop is cut is returned as it came. Refuses an ALWAYS that has
// nothing to cut.
tir::Stmt PartitionNest(const tir::For& nest, const Scope& scope, const core::Machine& machine,
                        Translator& translator, NestReport& report, const LoopRoles& roles = {});

// The pass. It cuts once TVM has placed and sized the buffers, so that no cut can enlarge one.
// A function in which no loop is cut is returned as it came.
tir::Function PartitionLoops(const tir::Function& function, const core::Machine& machine,
                             std::vector<NestReport>& reports);

}  // namespace padsched
