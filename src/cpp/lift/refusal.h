// The error for input that padsched will not rewrite. Python sees TVM's ScheduleError.
#pragma once

#include <stdexcept>
#include <string>

#include "tir/walk.h"

namespace padsched {

class Refusal : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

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
