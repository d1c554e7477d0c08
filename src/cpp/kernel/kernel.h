// What the CPU and GPU kernel builders share. Each takes an unscheduled block of one store.
#pragma once

#include "analysis/block_analysis.h"

namespace padsched {

// The body, with zero for each iterator that takes no other value.
tir::Stmt WithoutUnitAxes(const BlockAnalysis& analysis);

// The function, with the block and its loops replaced by an opaque block that runs `code`.
tir::Function WithKernel(const BlockAnalysis& analysis, const tir::Stmt& code);

}  // namespace padsched
