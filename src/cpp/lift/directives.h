// The annotations that carry partition policies. Their keys and codes are a stored format.
#pragma once

#include <optional>
#include <vector>

#include "core/policy.h"
#include "tir/stmt.h"

namespace padsched {

// On a loop: the code of one core::Policy. On a block: a list with a code for each iterator.
constexpr const char* kPolicyKey = "padsched.partition";

// Beside a list that `partition` set: the names that the block's iterators had then. TVM copies the
// list as it is when a primitive reorders, drops or replaces iterators.
constexpr const char* kAxesKey = "padsched.partition_axes";

// On the root block of a function that the tuner's rule has scheduled.
constexpr const char* kTunedKey = "padsched.schedule";

// On a loop that runs the rows of both edges, while a kernel is built. It is never stored.
constexpr const char* kEdgesKey = "padsched.edges";

bool IsTuned(const tir::Function& function);

// A policy for each iterator that the block has now, and AUTO where the list has none for it.
std::vector<core::Policy> SurvivingPolicies(const tir::Block& block);

// The same for what `partition` set, but it refuses a block that has lost the iterator of a policy.
// It is empty for any other list.
std::vector<core::Policy> AxisPolicies(const tir::Block& block);

// The loop's own policy, or else the one that `realize` gives to an iterator that the loop drives.
// A block asks for ALWAYS on all such loops at once, so it gets it only where possible.
std::optional<core::Policy> PolicyOf(const tir::For& loop,
                                     const std::optional<tir::Realize>& realize = std::nullopt,
                                     bool is_tuned = false);

// Copies the policies that ride on blocks to their loops, as lowering drops a block's iterators.
tir::Function MovePoliciesToLoops(const tir::Function& function);

// Copies `partition`'s ALWAYS from a reduction axis to its one loop, which keeps a window rolled.
tir::Function MarkWindowLoops(const tir::Function& function);

inline tir::For WithPolicy(const tir::For& loop, core::Policy policy) {
  return loop.WithAnnotations(loop.annotations().With(kPolicyKey, static_cast<int64_t>(policy)));
}

tir::Stmt WithoutPolicies(const tir::Stmt& code);

const char* PolicyName(core::Policy policy);

}  // namespace padsched
