// What was decided for each loop, and why. `explain` shows it.
#pragma once

#include <string>
#include <vector>

#include "core/policy.h"
#include "lift/refusal.h"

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

// For a loop marked ALWAYS that stays whole.
inline Refusal AlwaysRefusal(const tir::For& loop, const std::string& block,
                             const std::string& reason) {
  return Refusal("cannot partition loop " + Quoted(loop.var().name()) + " of block " +
                 Quoted(block) + ": its policy is ALWAYS, but " + reason);
}

// The same, with the loops that its user may have meant.
inline Refusal AlwaysRefusal(const tir::For& loop, const std::string& block,
                             const std::string& reason, const std::vector<tir::For>& cuttable) {
  std::string names;
  for (const tir::For& other : cuttable)
    names += (names.empty() ? "" : ", ") + Quoted(other.var().name());
  return AlwaysRefusal(loop, block,
                       reason + ". Loops that can be cut: " + (names.empty() ? "none" : names));
}

}  // namespace padsched
