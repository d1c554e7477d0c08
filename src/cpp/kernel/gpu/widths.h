// Which integers of a GPU kernel fit in 32 bits.
#pragma once

#include "analysis/block_analysis.h"

namespace padsched {

struct GpuWidths {
  bool narrow_coordinates = false;
  core::Cond provided;  // What the symbols must satisfy for that.
  std::set<core::SymbolId> symbols;
  // Under which offsets fit too. A product of sizes may not, however small each is.
  core::Cond narrow_offsets;
  bool is_dense = true;  // Otherwise TVM works out some offsets, and their size is not known.
};

// `row_length` must fit in a coordinate too. Narrow coordinates serve only sizes that are
// `ordinary`.
GpuWidths ChooseWidths(const std::vector<const BlockAnalysis*>& stages,
                       const core::Expr& row_length, const core::Cond& ordinary);

}  // namespace padsched
