// A block's expressions at other values of its iterators, whatever integer type those have.
#pragma once

#include "analysis/block_analysis.h"

namespace padsched {

// `code` with `values` for the block's iterators. Index arithmetic is redone in 64 bits if one of
// them has as many, so that it does not disappear behind a narrowing cast.
tir::Node InstanceOf(const tir::Node& code, const BlockAnalysis& analysis,
                     const std::vector<tir::Expr>& values);

}  // namespace padsched
