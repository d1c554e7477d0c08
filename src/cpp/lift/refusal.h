// What every layer words its refusals with, and the limits on what it takes.
#pragma once

#include <string>

#include "core/refusal.h"
#include "tir/walk.h"

namespace padsched {

using core::Refusal;

inline std::string Quoted(const std::string& name) { return "`" + name + "`"; }

// The analysis recurses over expressions, and takes time in proportion to their size as trees.
inline void RefuseIfTooLarge(const tir::Node& code) {
  constexpr tir::TreeSize kLimit{500, 250000};
  const tir::TreeSize size = tir::MeasureTree(code, kLimit);
  if (size.depth > kLimit.depth) {
    throw Refusal("an expression is nested deeper than the limit of " +
                  std::to_string(kLimit.depth));
  }
  if (size.nodes > kLimit.nodes) {
    throw Refusal("its expressions have more nodes than the limit of " +
                  std::to_string(kLimit.nodes));
  }
}

}  // namespace padsched
