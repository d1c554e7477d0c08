// Compares the memory that two versions of a function take once TVM has lowered them.
#pragma once

#include <optional>
#include <string>

#include "tir/stmt.h"

namespace padsched {

// tir::PlanAllocations, or nothing if that throws, as when its bounds on a cut loop overflow.
std::optional<tir::Function> TryToPlan(const tir::Function& function);

// Whether lowering leaves a buffer in shared memory with a symbolic size, which does not compile.
bool HasSymbolicSharedBuffer(const tir::Function& function);

// Whether TVM's lowering gets as far as the sizes of the buffers.
bool CanPlanBuffers(const tir::Function& function);

// Describes a buffer that is larger in `after` than in `before`. Both come from PlanAllocations.
// Symbolic sizes are compared at several values, small and large.
std::optional<std::string> FindGrownBuffer(const tir::Function& before, const tir::Function& after);

// The same test for functions that are not yet planned. False if TVM cannot plan `before`.
bool GrowsBuffer(const tir::Function& before, const tir::Function& after);

// A statement that costs nothing, and keeps TVM from giving `buffer` any shape but its own.
tir::Stmt KeepWhole(const tir::Buffer& buffer);

// `cut` is `planned` with its loops cut. TVM sizes buffers once more when it lowers that, and may
// overestimate the accesses of a cut loop. If so, this pins each buffer to the size that it has.
// Nothing if TVM cannot size them at all.
std::optional<tir::Function> KeepAllocationSizes(const tir::Function& planned,
                                                 const tir::Function& cut);

}  // namespace padsched
