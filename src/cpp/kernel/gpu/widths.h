// Which integers of a GPU kernel fit in 32 bits.
#pragma once

#include "analysis/block_analysis.h"

namespace padsched {

struct GpuWidths {
  bool narrow_coordinates = false;
  core::Cond provided;  // What the symbols must satisfy for that.
  std::set<core::SymbolId> symbols;
  // Only for static sizes: a product of symbolic ones may exceed 32 bits, however small each is.
  bool narrow_offsets = false;
};

// `row_length` must fit in a coordinate too. Narrow coordinates serve only sizes that are
// `ordinary`.
GpuWidths ChooseWidths(const BlockAnalysis& analysis, const core::Expr& row_length,
                       const core::Cond& ordinary);

}  // namespace padsched
