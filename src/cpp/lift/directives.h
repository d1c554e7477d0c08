// The annotations that carry partition policies. Their keys and codes are a stored format.
#pragma once

#include <optional>

#include "core/policy.h"
#include "tir/stmt.h"

namespace padsched {

// On a loop: the code of one core::Policy. On a block: a list with a code for each iterator.
constexpr const char* kPolicyKey = "padsched.partition";

// On the root block of a function that the tuner's rule has scheduled.
constexpr const char* kTunedKey = "padsched.schedule";

// The loop's own policy, or else the one that `realize` gives to an iterator that the loop drives.
// A block asks for ALWAYS on all such loops at once, so it gets it only where possible.
std::optional<core::Policy> PolicyOf(const tir::For& loop,
                                     const std::optional<tir::Realize>& realize = std::nullopt,
                                     bool is_tuned = false);

// Copies the policies that ride on blocks to their loops, as lowering drops a block's iterators.
tir::Function MovePoliciesToLoops(const tir::Function& function);

inline tir::For WithPolicy(const tir::For& loop, core::Policy policy) {
  return loop.WithAnnotations(loop.annotations().With(kPolicyKey, static_cast<int64_t>(policy)));
}

tir::Stmt WithoutPolicies(const tir::Stmt& code);

const char* PolicyName(core::Policy policy);

}  // namespace padsched
