// Follows a block's iterators through TVM's primitives, which keep only their names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tir/stmt.h"

namespace padsched::tir {

using Names = std::vector<std::string>;

Names IteratorNames(const Block& block);

// The list of strings under `key`. Nothing if it holds anything else.
std::optional<Names> NamesUnder(const Annotations& annotations, const std::string& key);

// For each iterator that a block has `now`, the position of the one that it stems from, if any.
std::vector<std::optional<size_t>> OriginsOf(const Names& now, const Names& before);

// Whether `decompose_reduction` made this block to set the start of a reduction.
bool IsInit(const Block& block);

// Whether `blockize` left a block that had the iterators `before` with the inner parts of some.
bool IsBlockized(const Names& now, const Names& before);

}  // namespace padsched::tir
