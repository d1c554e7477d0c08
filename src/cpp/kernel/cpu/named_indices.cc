#include "kernel/cpu/named_indices.h"

#include <algorithm>
#include <map>

#include "core/simplify.h"
#include "tir/scratch.h"
#include "tir/walk.h"

namespace padsched {
namespace {

using tir::Kind;

constexpr tir::DataType kNameType = tir::DataType::Int(64);

class IndexNamer {
 public:
  explicit IndexNamer(Translator& translator) : translator_(&translator) {}

  tir::Stmt Run(const tir::Stmt& code) { return hidden_.Declare(InScope(std::nullopt, code)); }

 private:
  // `code`, after the names that belong at its start. `defined` is the variable that begins there.
  tir::Stmt InScope(const std::optional<tir::Var>& defined, const tir::Stmt& code) {
    scopes_.emplace_back();
    if (defined) scopes_.back().symbol = translator_->SymbolOf(*defined);
    const tir::Stmt body = Visit(code);
    std::vector<tir::Stmt> statements = std::move(scopes_.back().definitions);
    scopes_.pop_back();
    statements.push_back(body);
    return tir::Seq::Make(statements);
  }

  struct Name {
    tir::Var var;
    int64_t constant = 0;  // Of the index that it holds.
  };
  struct NameScope {
    std::optional<core::SymbolId> symbol;  // Nothing for a branch or a task, which no name leaves.
    std::map<core::Expr, Name, core::StructuralOrder> names;
    std::vector<tir::Stmt> definitions;
  };

  tir::Stmt Visit(const tir::Stmt& stmt) {
    if (const auto loop = stmt.As<tir::For>()) {
      if (loop->loop_kind() != tir::LoopKind::kSerial)
        return loop->WithBody(NameIndices(loop->body(), *translator_));
      const tir::For named = loop->WithRange(loop->min(), Value(loop->extent(), false));
      return named.WithBody(InScope(loop->var(), loop->body()));
    }
    if (const auto seq = stmt.As<tir::Seq>()) return VisitSequence(seq->statements());
    const auto visit = [this](const tir::Node& child) -> tir::Node {
      if (tir::IsExpr(child)) return Value(child.To<tir::Expr>(), false);
      return InScope(std::nullopt, child.To<tir::Stmt>());
    };
    const Kind kind = stmt.kind();
    const bool computes = kind == Kind::kIf || kind == Kind::kStore || kind == Kind::kBind;
    return computes ? tir::MapChildren(stmt, visit).To<tir::Stmt>() : stmt;
  }

  tir::Stmt VisitSequence(const std::vector<tir::Stmt>& statements) {
    std::vector<tir::Stmt> visited;
    for (auto next = statements.begin(); next != statements.end(); ++next) {
      visited.push_back(Visit(*next));
      const auto bind = next->As<tir::Bind>();
      if (!bind || !bind->var().dtype().IsIndex()) continue;
      visited.push_back(InScope(bind->var(), tir::Seq::Make({next + 1, statements.end()})));
      break;
    }
    return tir::Seq::Make(visited);
  }

  tir::Expr Value(const tir::Expr& expr, bool is_guarded) {
    // What depends on the variable of a `let` has no statement to stand before.
    if (expr.kind() == Kind::kVar || expr.kind() == Kind::kLet) return expr;
    const Translator::Meaning& meaning = translator_->MeaningOf(expr);
    if (meaning.value) return Named(expr, *meaning.value, is_guarded, scopes_.size());
    if (meaning.cond) {
      const tir::Expr zero = tir::IntConstant(kNameType, 0);
      const tir::Expr flag =
          tir::Choice::Make(expr, tir::IntConstant(kNameType, 1), zero, /*lazy=*/false);
      const tir::Expr name =
          Named(flag, core::Select(*meaning.cond, 1, 0), is_guarded, scopes_.size());
      return name.kind() == Kind::kVar ? tir::Binary::Make(Kind::kNotEqual, name, zero) : expr;
    }
    const bool guards = is_guarded || tir::Choice::Matches(expr);
    return tir::MapChildren(
               expr, [&](const tir::Node& part) { return Value(part.To<tir::Expr>(), guards); })
        .To<tir::Expr>();
  }

  // The outermost that has all of its variables. A division stays behind what may guard it.
  size_t ScopeOf(const tir::Expr& index, bool may_fail) const {
    size_t scope = scopes_.size() - 1;
    for (auto symbol = scopes_[scope].symbol;
         !may_fail && symbol && !tir::Mentions(index, translator_->VarOf(*symbol));) {
      symbol = scopes_[--scope].symbol;
    }
    return scope;
  }

  // `index`, by a name if it has its place in a scope before `end`, and else with its parts named.
  tir::Expr Named(const tir::Expr& index, const core::Expr& value, bool is_guarded, size_t end) {
    const core::Expr moving = value - value.constant();
    if (moving.AsConstant() || moving.AsSymbol()) return index;
    for (const NameScope& scope : scopes_) {
      if (const auto known = scope.names.find(moving); known != scope.names.end())
        return Read(known->second, value, index.dtype());
    }
    const bool may_fail = core::MayDivideByZero(value, core::Facts());
    if (is_guarded && may_fail) return index;
    const size_t scope = ScopeOf(index, may_fail);
    tir::Expr spelt = WithPartsNamed(index, is_guarded, scope);
    if (scope >= end || UsesNameWithin(spelt, scope)) return spelt;
    const Name name{Define(spelt, scope), value.constant()};
    scopes_[scope].names.emplace(moving, name);
    return Read(name, value, index.dtype());
  }

  tir::Expr WithPartsNamed(const tir::Expr& expr, bool is_guarded, size_t scope) {
    const bool guards = is_guarded || tir::Choice::Matches(expr) || expr.dtype().IsBool();
    const auto name = [&](const tir::Node& child) -> tir::Node {
      const auto part = child.To<tir::Expr>();
      const auto value = translator_->Lift(part);
      if (!value) return part.dtype().IsBool() ? WithPartsNamed(part, guards, scope) : part;
      // TVM's rules for a `min` of a `max` try every pair of their operands.
      const bool is_choice =
          part.kind() == Kind::kMin || part.kind() == Kind::kMax || tir::Choice::Matches(part);
      return Named(part, *value, guards, is_choice ? scope + 1 : scope);
    };
    return tir::MapChildren(expr, name).To<tir::Expr>();
  }

  // An equal part may have been named already, further in.
  bool UsesNameWithin(const tir::Expr& expr, size_t scope) const {
    const std::vector<tir::Var> used = tir::Collect<tir::Var>(expr);
    return std::any_of(used.begin(), used.end(), [&](const tir::Var& var) {
      const auto home = homes_.find(var.id());
      return home != homes_.end() && home->second > scope;
    });
  }

  tir::Var Define(const tir::Expr& value, size_t scope) {
    tir::Var name = tir::Var::Make("index", kNameType);
    scopes_[scope].definitions.push_back(hidden_.Define(name, value));
    homes_.emplace(name.id(), scope);
    return name;
  }

  static tir::Expr Read(const Name& name, const core::Expr& value, tir::DataType dtype) {
    const int64_t shift = value.constant() - name.constant;
    if (shift == 0) return tir::Cast(dtype, name.var);
    return tir::Cast(dtype,
                     tir::Binary::Make(Kind::kAdd, name.var, tir::IntConstant(kNameType, shift)));
  }

  Translator* translator_;
  tir::HiddenIntegers hidden_{"hidden"};
  std::vector<NameScope> scopes_;
  std::unordered_map<const void*, size_t> homes_;  // The scope of each name.
};

}  // namespace

tir::Stmt NameIndices(const tir::Stmt& code, Translator& translator) {
  return IndexNamer(translator).Run(code);
}

}  // namespace padsched
