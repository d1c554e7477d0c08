// The annotations that carry partition policies. Their keys and codes are a stored format.
#pragma once

#include <optional>

#include "core/policy.h"
#include "tir/stmt.h"

namespace padsched {

// On a loop: the code of one core::Policy. On a block: a list with a code for each iterator.
constexpr const char* kPolicyKey = "padsched.partition";

// These two live only while a CPU kernel is being built. They mark the loop that deals out chunks
// of another to threads, which is never cut, and the loop that VectorizeRows takes.
constexpr const char* kChunkKey = "padsched.chunk";
constexpr const char* kVectorRowKey = "padsched.vector_row";

// The loop's own policy, or else the one that `realize` gives to an iterator that the loop drives.
// A block asks for ALWAYS on all such loops at once, so it gets it only where possible.
std::optional<core::Policy> PolicyOf(const tir::For& loop,
                                     const std::optional<tir::Realize>& realize = std::nullopt);

// Copies the policies that ride on blocks to their loops, as lowering drops a block's iterators.
tir::Function MovePoliciesToLoops(const tir::Function& function);

tir::Stmt WithoutPolicies(const tir::Stmt& code);

const char* PolicyName(core::Policy policy);

}  // namespace padsched
