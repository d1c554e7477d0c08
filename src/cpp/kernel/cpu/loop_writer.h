// Writes the loops and addresses of a kernel from the core's forms.
#pragma once

#include <string>
#include <vector>

#include "lift/translator.h"

namespace padsched {

class LoopWriter {
 public:
  explicit LoopWriter(Translator& translator) : translator_(&translator) {}

  Translator& translator() const { return *translator_; }

  tir::Expr operator()(const core::Expr& value) const;
  std::vector<tir::Expr> operator()(const std::vector<core::Expr>& values) const;
  // The index of `lanes` elements from `first` on.
  tir::Expr Lanes(const core::Expr& first, int lanes) const;

  core::Iterator Counter(const std::string& name, const core::Expr& extent) const;
  // Appends a statement that works `value` out once, and returns what stands for it from there on.
  core::Expr Name(const std::string& name, const core::Expr& value,
                  std::vector<tir::Stmt>& statements) const;
  tir::Stmt Loops(const std::vector<core::Iterator>& counters, tir::Stmt body,
                  tir::LoopKind kind = tir::LoopKind::kSerial) const;

 private:
  Translator* translator_;
};

// The row-major position of `counters`, whose extents after the first are constant.
core::Expr FlatIndex(const std::vector<core::Iterator>& counters);
int64_t CountOf(const std::vector<core::Iterator>& counters);

}  // namespace padsched
