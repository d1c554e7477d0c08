// The threads of a kernel in the flat layout: see layout.h.
//
// A thread that took 16 bytes one by one would spend its time on their indices. With
// `shifted_lanes`, a vector that lies in the interior of one row is loaded as aligned words, which
// are then shifted. The vectors at the ends of rows go to further threads of the same block, in
// warps of their own, so that no warp runs both kinds of code. Rows whose ends would take over a
// third of a block go byte by byte.
#pragma once

#include "kernel/gpu/launch.h"
#include "kernel/gpu/layout.h"

namespace padsched {

// Whether its rows have such an interior.
bool ShiftsWords(const BlockAnalysis& stage, const GpuShape& shape, const GpuLayout& layout);

// See LaunchVersions for `otherwise`.
tir::Stmt LaunchFlatThreads(const BlockAnalysis& stage, const GpuShape& shape,
                            const GpuLayout& layout,
                            const std::function<tir::Stmt()>& otherwise = nullptr);

}  // namespace padsched
