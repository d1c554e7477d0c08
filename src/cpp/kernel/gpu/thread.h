// The code of one GPU thread, which computes several elements of a block with no branch of its own.
//
// Indices take their branchless form, and what the elements share is computed once. Adjacent
// elements are loaded or stored as one vector wherever they are provably aligned.
#pragma once

#include "kernel/flat_views.h"
#include "kernel/gpu/vectors.h"

namespace padsched {

struct Element {
  core::Substitution at;  // The value of each of the block's iterators.
  // A thread's elements may run over the end of a row. Where `in_next_row` holds, the iterators
  // outside the row have these values instead.
  core::Substitution next_row;
  core::Cond in_next_row{false};
  core::Cond is_stored;              // False where another thread computes it too.
  std::optional<core::Expr> offset;  // Into the output, if that is known without its indices.
};

struct IndexTypes {
  tir::DataType coordinate;
  tir::DataType offset;
  core::Substitution sizes;  // The function's symbols, in the type of a coordinate.
};

struct ThreadWork {
  std::vector<Element> elements;
  IndexTypes types;
  core::Facts size_facts;  // Of the function's symbols alone.
  core::Cond holds;        // For each element, in terms of the block's iterators.
  VectorWidth vectors;
};

// Each of `stores` for all elements, in their order. One may read what an earlier one has put in an
// array of the thread's own. Such an array has a slot for each element, in their order.
tir::Stmt EmitThread(const std::vector<tir::Store>& stores, const ThreadWork& work,
                     Registers registers, FlatViews& views);

}  // namespace padsched
