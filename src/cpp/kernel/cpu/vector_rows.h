// Covers each row of a kernel with whole vectors: no scalar edge, and no scalar tail.
#pragma once

#include "analysis/loop_nest.h"
#include "kernel/cpu/vector_lanes.h"

namespace padsched {

struct RowShape {
  int lanes = 1;
  int rows_per_step = 1;   // Adjacent rows that are computed together, to share their loads.
  int straight_steps = 0;  // A row of symbolic length with no more interior steps gets no loop.
  int wide_pixels = 1;     // The pixels of a step, if each fills a vector or more.
};

// Tests on a row's length, of which the first that holds applies. A kernel with a version for each
// makes none of them per row, and leaves LLVM an innermost loop over short rows.
std::vector<core::Cond> LengthClasses(const core::Iterator& pixels,
                                      const std::optional<core::Cut>& cut, int64_t channels,
                                      const RowShape& shape);

// Rewrites each row of `code`: its innermost `row_loops` loops, which are a perfect nest around one
// store. All but the first are short and constant. Running an iteration twice must do no harm.
tir::Stmt VectorizeRows(const tir::Stmt& code, size_t row_loops, const Scope& scope,
                        const RowShape& shape, FlatViews& views, Translator& translator);

}  // namespace padsched
