// Turns a scalar store into a vector store, given the iteration that each lane stands for.
//
// TVM's vectorizer gathers element by element as soon as an index is not linear. Here each lane's
// index is resolved on its own. At an edge they differ by constants, so the vector is one or two
// plain loads and a constant shuffle: `x[abs(i - 1)]` for i in 0..3 is `x[0:4]` picked as 1 0 1 2.
#pragma once

#include <map>
#include <optional>
#include <vector>

#include "core/simplify.h"
#include "kernel/flat_views.h"

namespace padsched {

// The values of the loop variables in each lane.
using Lanes = std::vector<core::Substitution>;

// Nothing unless the lanes write adjacent elements and all of the value can be vectorized. It
// reads nothing outside a row that the scalar code reads.
std::optional<tir::Stmt> VectorizeStore(const tir::Store& store, const Lanes& lanes,
                                        const core::Facts& facts, FlatViews& views,
                                        Translator& translator);

}  // namespace padsched
