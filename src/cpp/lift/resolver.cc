#include "lift/resolver.h"

#include <algorithm>

#include "lift/refusal.h"
#include "tir/sum.h"

namespace padsched {

using tir::Kind;

tir::Node Resolver::Rewrite(const tir::Node& node) {
  if (const auto expr = node.As<tir::Expr>()) return RewriteExpr(*expr);
  if (const auto loop = node.As<tir::For>()) return RewriteLoop(*loop);
  if (const auto realize = node.As<tir::Realize>()) return RewriteRealize(*realize);
  if (const auto branch = node.As<tir::If>()) {
    const tir::Expr condition = (*this)(branch->condition());
    const auto arm = [&](const tir::Stmt& stmt, bool outcome) {
      if (condition.AsInt()) return condition.IsTrue() == outcome ? (*this)(stmt) : stmt;
      return Assuming(translator_->Implied(condition, outcome))(stmt);
    };
    return tir::If::Make(condition, arm(branch->then_case(), true),
                         arm(branch->else_case().value_or(tir::NoOp()), false));
  }
  return tir::Rebuild(node, [this](const tir::Node& child) { return Rewrite(child); });
}

tir::Expr Resolver::operator()(const tir::Expr& expr) { return RewriteExpr(expr); }

tir::Stmt Resolver::operator()(const tir::Stmt& stmt) { return Rewrite(stmt).To<tir::Stmt>(); }

tir::Expr Resolver::RewriteExpr(const tir::Expr& expr) {
  const Translator::Meaning& meaning = translator_->MeaningOf(expr);
  if (meaning.value || meaning.cond) {
    if (!meaning.is_piecewise) return expr;
    if (meaning.cond) return translator_->Emit(simplify_(*meaning.cond), meaning.is_wide);
    core::Expr value = simplify_(*meaning.value);
    // Reflecting an axis of one element leaves `-i`, which reads better as the 0 that it is.
    if ((-value).AsSymbol() && simplify_.facts().Proves(core::Equal(value, 0))) value = 0;
    return translator_->Emit(value, expr.dtype(), meaning.is_wide);
  }
  if (const auto choice = expr.As<tir::Choice>()) return RewriteChoice(*choice);
  if (const auto window = translator_->LiftWindow(expr)) {
    const auto sum = expr.To<tir::Sum>();
    return sum.With(sum.count(), RewriteExpr(sum.start()), Assuming(window->InRange())(sum.term()));
  }
  auto rewritten = tir::MapChildren(expr, [this](const tir::Node& child) {
                     return Rewrite(child);
                   }).To<tir::Expr>();
  // A pad value that has become a literal may decide a test that guards a division by it.
  if (expr.dtype().IsBool() && !rewritten.SameAs(expr) && translator_->MeaningOf(rewritten).cond)
    return RewriteExpr(rewritten);
  if (expr.kind() != Kind::kAnd && expr.kind() != Kind::kOr) return rewritten;
  const auto both = rewritten.To<tir::Binary>();
  return expr.kind() == Kind::kAnd ? tir::And(both.a(), both.b()) : tir::Or(both.a(), both.b());
}

tir::Expr Resolver::RewriteChoice(const tir::Choice& choice) {
  const tir::Expr condition = RewriteExpr(choice.condition());
  if (condition.AsInt())
    return RewriteExpr(condition.IsTrue() ? choice.if_true() : choice.if_false());
  // A `Select` runs both branches, so a load in one must stay safe when the other is taken.
  const auto arm = [&](const tir::Expr& value, bool outcome) {
    if (!choice.is_lazy()) return RewriteExpr(value);
    return Assuming(translator_->Implied(condition, outcome))(value);
  };
  return tir::Choice::Make(condition, arm(choice.if_true(), true), arm(choice.if_false(), false),
                           choice.is_lazy());
}

tir::Stmt Resolver::RewriteLoop(const tir::For& loop) {
  const tir::For bounded = loop.WithRange(RewriteExpr(loop.min()), RewriteExpr(loop.extent()));
  const auto iterator = translator_->LiftLoop(bounded);
  const tir::Stmt body = Assuming(iterator ? iterator->InRange() : core::Cond())(loop.body());
  return tir::IsNoOp(body) ? body : bounded.WithBody(body);
}

tir::Stmt Resolver::RewriteRealize(const tir::Realize& realize) {
  const tir::Expr predicate = RewriteExpr(realize.predicate());
  if (predicate.IsFalse()) return tir::NoOp();
  const auto block =
      Assuming(translator_->Implied(predicate, true))(realize.block()).To<tir::Block>();
  if (tir::IsNoOp(block.body()) && !block.init()) return block.body();
  return tir::Realize::Make(realize.bindings(), predicate, block);
}

Resolver Resolver::Assuming(const core::Cond& cond) const {
  return {*translator_, simplify_.facts().With(cond)};
}

tir::Stmt InlineIndexLets(const tir::Stmt& stmt, Translator& translator) {
  tir::Replacements values;
  const auto names_index = [&](const tir::Var& var, const tir::Expr& value) {
    RefuseIfTooLarge(value);
    const Translator::Meaning& meaning = translator.MeaningOf(value);
    if (!meaning.value && !meaning.cond) return false;
    values.insert_or_assign(var.id(), value);
    return true;
  };
  const std::function<tir::Node(const tir::Node&)> rewrite =
      [&](const tir::Node& node) -> tir::Node {
    if (const auto value = values.find(node.id()); value != values.end()) return value->second;
    if (const auto bind = node.As<tir::Bind>()) {
      if (names_index(bind->var(), rewrite(bind->value()).To<tir::Expr>())) return tir::NoOp();
    } else if (const auto let = node.As<tir::Let>()) {
      if (names_index(let->var(), rewrite(let->value()).To<tir::Expr>()))
        return rewrite(let->body());
    }
    return tir::Rebuild(node, rewrite);
  };
  RefuseIfTooLarge(stmt);
  auto inlined = rewrite(stmt).To<tir::Stmt>();
  if (!values.empty()) RefuseIfTooLarge(inlined);
  return inlined;
}

tir::Stmt WithoutCancellingTerms(const tir::Stmt& stmt, Translator& translator) {
  const std::function<tir::Node(const tir::Node&)> rewrite =
      [&](const tir::Node& node) -> tir::Node {
    const auto expr = node.As<tir::Expr>();
    if (!expr) return tir::Rebuild(node, rewrite);
    const Translator::Meaning& meaning = translator.MeaningOf(*expr);
    if (!meaning.value) return tir::MapChildren(node, rewrite);
    const std::vector<tir::Var> vars = tir::Collect<tir::Var>(*expr);
    const bool cancels = std::any_of(vars.begin(), vars.end(), [&](const tir::Var& var) {
      return !meaning.value->DependsOn(translator.SymbolOf(var));
    });
    return cancels ? translator.Emit(*meaning.value, expr->dtype(), meaning.is_wide) : node;
  };
  return rewrite(stmt).To<tir::Stmt>();
}

}  // namespace padsched
