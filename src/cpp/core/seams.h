// Where a loop passes from one kind of work to another, as between the parts of a concatenation.
#pragma once

#include <set>
#include <vector>

#include "core/cut.h"
#include "core/interior.h"

namespace padsched::core {

// The first iteration of each new piece, in order for typical sizes. `nest` is that of the loop,
// which is its first iterator. A seam mentions only the symbols in `usable`.
std::vector<Expr> FindSeams(const Nest& nest, const Interior& interior, const Facts& facts,
                            const std::set<SymbolId>& usable);

// `parts` with each edge split at the seams that lie within it.
std::vector<Part> SplitAtSeams(const std::vector<Part>& parts, const std::vector<Expr>& seams,
                               SymbolId symbol, const Interior& interior, const Facts& facts);

}  // namespace padsched::core
