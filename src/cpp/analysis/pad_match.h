// Recognises a function that does nothing but pad its input, however its indices are spelt.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tir/stmt.h"

namespace padsched {

// Output position `i` holds element `i - before` of the input's endless extension in `mode`. So a
// negative width crops after padding.
struct AxisPad {
  std::string mode;
  int64_t before = 0;
  int64_t after = 0;
};

struct PadMatch {
  std::vector<AxisPad> axes;
  std::optional<tir::Expr> fill;  // For a constant pad. It loads nothing.
};

// The pad that is proved to give the same values wherever the function reads within bounds. The
// function's first parameter is its input, and its last is its output.
std::optional<PadMatch> MatchPad(const tir::Function& function);

}  // namespace padsched
