// One-axis views of dense buffers, so that a vector may span several rows.
#pragma once

#include <optional>
#include <vector>

#include "lift/translator.h"

namespace padsched {

class FlatViews {
 public:
  // TVM computes each offset in the type of the view's size.
  explicit FlatViews(Translator& translator, tir::DataType size_type = tir::DataType::Int(64))
      : translator_(&translator), size_type_(size_type) {}

  // Nothing if the buffer is not dense, or TVM has no vectors of its elements.
  std::optional<std::vector<core::Expr>> ShapeOf(const tir::Buffer& buffer) const;
  tir::Buffer ViewOf(const tir::Buffer& buffer, const std::vector<core::Expr>& shape);
  // Makes `array` the view of `buffer`, which has no memory of its own.
  void Adopt(const tir::Buffer& buffer, const tir::Buffer& array) {
    views_.emplace_back(buffer, array);
  }
  // The memory of one of those views, whose elements are smaller, as 32-bit words.
  tir::Buffer WordsOf(const tir::Buffer& view);
  // Puts the declarations of the views that `code` uses in front of it.
  tir::Stmt Declare(const tir::Stmt& code) const;

 private:
  Translator* translator_;
  tir::DataType size_type_;
  std::vector<std::pair<tir::Buffer, tir::Buffer>> views_;
  std::vector<std::pair<tir::Buffer, tir::Buffer>> word_views_;
};

}  // namespace padsched
