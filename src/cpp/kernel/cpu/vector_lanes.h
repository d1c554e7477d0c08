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
#include "lift/translator.h"

namespace padsched {

// One-axis views of dense buffers, so that a vector may span several rows.
class FlatViews {
 public:
  // TVM computes each offset in the type of the view's size.
  explicit FlatViews(Translator& translator, tir::DataType size_type = tir::DataType::Int(64))
      : translator_(&translator), size_type_(size_type) {}

  // Nothing if the buffer is not dense, or TVM has no vectors of its elements.
  std::optional<std::vector<core::Expr>> ShapeOf(const tir::Buffer& buffer) const;
  tir::Buffer ViewOf(const tir::Buffer& buffer, const std::vector<core::Expr>& shape);
  // Puts the declarations of the views that `code` uses in front of it.
  tir::Stmt Declare(const tir::Stmt& code) const;

 private:
  Translator* translator_;
  tir::DataType size_type_;
  std::vector<std::pair<tir::Buffer, tir::Buffer>> views_;
};

// The values of the loop variables in each lane.
using Lanes = std::vector<core::Substitution>;

// Nothing unless the lanes write adjacent elements and all of the value can be vectorized. It
// reads nothing outside a row that the scalar code reads.
std::optional<tir::Stmt> VectorizeStore(const tir::Store& store, const Lanes& lanes,
                                        const core::Facts& facts, FlatViews& views,
                                        Translator& translator);

}  // namespace padsched
