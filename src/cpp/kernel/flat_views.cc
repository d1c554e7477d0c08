#include "kernel/flat_views.h"

#include <algorithm>

#include "tir/walk.h"

namespace padsched {

std::optional<std::vector<core::Expr>> FlatViews::ShapeOf(const tir::Buffer& buffer) const {
  const tir::DataType element = buffer.element_type();
  if (!buffer.IsDense() || element.lanes() != 1 || element.bits() % 8 != 0 ||
      !(element.IsInteger() || element.IsFloat() || element.IsBool()))
    return std::nullopt;
  std::vector<core::Expr> shape;
  for (const tir::Expr& size : buffer.shape()) {
    const auto value = translator_->Lift(size);
    if (!value) return std::nullopt;
    shape.push_back(*value);
  }
  return shape;
}

tir::Buffer FlatViews::ViewOf(const tir::Buffer& buffer, const std::vector<core::Expr>& shape) {
  if (buffer.IsOnChip() && shape.size() == 1) return buffer;
  for (const auto& [source, view] : views_) {
    if (source.SameAs(buffer)) return view;
  }
  const core::Expr size = core::Product(shape);
  return views_.emplace_back(buffer, buffer.FlatView(translator_->Emit(size, size_type_))).second;
}

tir::Buffer FlatViews::WordsOf(const tir::Buffer& view) {
  const auto is_its = [&view](const auto& entry) { return entry.second.SameAs(view); };
  const tir::Buffer buffer = std::find_if(views_.begin(), views_.end(), is_its)->first;
  for (const auto& [source, words] : word_views_) {
    if (source.SameAs(buffer)) return words;
  }
  const core::Expr size = translator_->Lift(view.shape()[0]).value_or(0);
  const tir::Expr count =
      translator_->Emit(core::FloorDiv(size, 32 / view.element_type().bits()), size_type_);
  const tir::Buffer words = buffer.Reshaped(buffer.name() + "_words", {count});
  return word_views_.emplace_back(buffer, words.WithElementType(tir::DataType::UInt(32))).second;
}

tir::Stmt FlatViews::Declare(const tir::Stmt& code) const {
  std::vector<tir::Stmt> statements;
  for (const auto& views : {views_, word_views_}) {
    for (const auto& [source, view] : views) {
      if (view.IsSharedByThreads() && !source.IsSharedByThreads()) continue;
      if (tir::Mentions(code, view)) statements.push_back(tir::DeclareView(view, source));
    }
  }
  statements.push_back(code);
  return tir::Seq::Make(statements);
}

}  // namespace padsched
