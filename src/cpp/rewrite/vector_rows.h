// Covers each row of a kernel with whole vectors: no scalar edge, and no scalar tail.
#pragma once

#include "rewrite/loop_nest.h"
#include "rewrite/vector_lanes.h"

namespace padsched::rewrite {

struct RowShape {
  int lanes = 1;
  int rows_per_step = 1;  // Adjacent rows that are computed together, to share their loads.
};

// Rewrites each loop of `code` that has kVectorRowKey. Its body is one store, or a perfect nest of
// short constant loops around one, and running an iteration twice must do no harm.
tir::Stmt VectorizeRows(const tir::Stmt& code, const Scope& scope, const RowShape& shape,
                        FlatViews& views, Translator& translator);

}  // namespace padsched::rewrite
