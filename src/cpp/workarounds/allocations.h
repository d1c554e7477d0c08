// Compares the memory that two versions of a function take once TVM has lowered them.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "tir/stmt.h"

namespace padsched {

// tir::PlanAllocations, or nothing if that throws, as when its bounds on a cut loop overflow.
std::optional<tir::Function> TryToPlan(const tir::Function& function);

// The most shared memory of fixed size that one of its loop nests has once it is lowered. Nothing
// if such a buffer has a symbolic size, which does not compile.
std::optional<int64_t> StaticSharedBytes(const tir::Function& function);

// Whether TVM's lowering gets as far as the sizes of the buffers.
bool CanPlanBuffers(const tir::Function& function);

// Whether it does, and has found a bound for each.
bool HasSafeSizes(const tir::Function& function);

// TVM's bound on a remainder of a remainder may keep the variable of a loop that reads the buffer.
std::set<std::string> BuffersOfUndefinedSize(const tir::Function& planned);

// Describes a buffer that is larger in `after` than in `before`. Both come from PlanAllocations.
// Symbolic sizes are compared at several values, small and large.
std::optional<std::string> FindGrownBuffer(const tir::Function& before, const tir::Function& after);

// The same test for functions that are not yet planned. False if TVM cannot plan `before`.
bool GrowsBuffer(const tir::Function& before, const tir::Function& after);

// Whether a buffer of its own, of symbolic size, is read at an index that TVM cannot see into. If a
// later primitive tiles that read, TVM's bound on the tile overflows.
bool HidesSymbolicExtent(const tir::Function& function);

// A statement that costs nothing, and keeps TVM from giving `buffer` any shape but its own. Given
// the variable of a loop that reads the buffer, it also spares TVM the union of all other accesses,
// which takes quadratic time.
tir::Stmt KeepWhole(const tir::Buffer& buffer, const std::optional<tir::Var>& loop = std::nullopt);

// Allocates `buffers` for `code`, each whole and apart. TVM sees no access through a view, and
// would otherwise give two of them one allocation.
tir::Stmt WithOwnBuffers(const std::vector<tir::Buffer>& buffers, const tir::Stmt& code);

// The function with each buffer of symbolic size kept whole. TVM's bound on a tile of one overflows
// with int32 sizes, where with int64 ones it would keep the buffer whole itself.
tir::Function WithWholeSymbolicBuffers(const tir::Function& function);

// `cut` is `planned` with its loops cut. TVM sizes buffers once more when it lowers that, and may
// overestimate the accesses of a cut loop. If so, this pins each buffer to the size that it has.
// Nothing if TVM cannot size them at all.
std::optional<tir::Function> KeepAllocationSizes(const tir::Function& planned,
                                                 const tir::Function& cut);

}  // namespace padsched
