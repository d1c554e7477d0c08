// Refuses pads that read out of bounds, and words the checks that have to wait until run time.
#pragma once

#include <string>
#include <vector>

#include "analysis/block_analysis.h"

namespace padsched {

// Throws a Refusal if a load with boundary logic leaves its buffer whatever the sizes are.
void RefuseStrayReads(const BlockAnalysis& analysis);

// Assertions on the function's sizes, for the loads that stay in bounds only for some of them.
std::vector<tir::Stmt> SizeAssertions(const BlockAnalysis& analysis);

}  // namespace padsched
