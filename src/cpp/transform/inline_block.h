// Inlines a block into all that read its buffer, and drops the buffer. Their loops
// inherit its policies, unless they have their own.
//
// TVM's `compute_inline` throws on some mixes of int32 and int64 indices, such as a symbolic pad
// before TOPI's `layout_transform`.
#pragma once

#include "analysis/block_analysis.h"

namespace padsched {

// The block must be unscheduled, and one store of a pure value. Refuses unless it alone writes the
// buffer, at its own iterators, and nothing changes its inputs afterwards. With `weighs_indices`,
// it also refuses what TVM would take long to simplify.
tir::Function InlineBlock(const BlockAnalysis& analysis, bool weighs_indices);

}  // namespace padsched
