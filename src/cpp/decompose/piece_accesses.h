// The regions that a piece declares to read and write, from which stock primitives work out what to
// copy, compute or allocate.
#pragma once

#include <vector>

#include "lift/translator.h"

namespace padsched {

// `strays` are the iterators that the piece's loops take outside their domains, under a predicate.
// `read_at`, `write_at` and the `reindex_cache_*` primitives ignore predicates, so the regions are
// empty there: `x[v - 1]` becomes `x[max(v, 0) - 1 : min(v, last)]`. The first two then copy just
// what the piece touches, and the others refuse a region that is no point.
tir::Block WithPieceAccesses(const tir::Block& block, const std::vector<core::Iterator>& strays,
                             bool clamps_reads, Translator& translator);

}  // namespace padsched
