// Rewrites IR for a place where certain facts hold, dropping the logic that they decide.
#pragma once

#include <utility>

#include "core/simplify.h"
#include "lift/translator.h"
#include "tir/walk.h"

namespace padsched {

// Touches index arithmetic and the branches that depend on it, and never arithmetic on data.
class Resolver {
 public:
  Resolver(Translator& translator, core::Facts facts)
      : translator_(&translator), simplify_(std::move(facts)) {}

  tir::Expr operator()(const tir::Expr& expr);
  tir::Stmt operator()(const tir::Stmt& stmt);

 private:
  tir::Node Rewrite(const tir::Node& node);
  tir::Expr RewriteExpr(const tir::Expr& expr);
  tir::Expr RewriteChoice(const tir::Choice& choice);
  tir::Stmt RewriteLoop(const tir::For& loop);
  tir::Stmt RewriteRealize(const tir::Realize& realize);
  Resolver Assuming(const core::Cond& cond) const;

  Translator* translator_;
  core::Simplifier simplify_;
};

// Substitutes the `let`s that name index arithmetic, so that the analysis sees through them.
tir::Stmt InlineIndexLets(const tir::Stmt& stmt, Translator& translator);

// Respells each index in which a variable cancels, as in `i + (3 - i)`. TVM's buffer compaction
// divides by that variable's stride, and under a condition the error ends the process.
tir::Stmt WithoutCancellingTerms(const tir::Stmt& stmt, Translator& translator);

}  // namespace padsched
