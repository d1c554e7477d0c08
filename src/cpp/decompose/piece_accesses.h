// The regions that a piece declares to read and write, from which stock primitives work out what to
// copy, compute or allocate.
#pragma once

#include <string>
#include <vector>

#include "lift/translator.h"

namespace padsched {

// `strays` are the iterators that the piece's loops take outside their domains, under a predicate.
// `read_at`, `write_at` and the `reindex_cache_*` primitives ignore predicates, so the regions are
// empty there: `x[v - 1]` becomes `x[max(v, 0) - 1 : min(v, last)]`. The first two then copy just
// what the piece touches, and the others refuse a region that is no point.
tir::Block WithPieceAccesses(const tir::Block& block, const std::vector<core::Iterator>& strays,
                             bool clamps_reads, Translator& translator);

// `nest` in a block with no iterators. TVM takes a block for a reduction only if it is the one
// writer of its buffer in its scope.
tir::Stmt InOwnScope(const tir::Stmt& nest, const std::string& name, Translator& translator);

}  // namespace padsched
