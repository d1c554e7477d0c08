#include "workarounds/remainders.h"

#include <algorithm>

#include "lift/translator.h"
#include "tir/walk.h"

namespace padsched {
namespace {

using core::Op;
using tir::Kind;

// Four times this still fits 32 bits.
constexpr int64_t kLongestPeriod = int64_t{1} << 28;

bool HasShortBinaryPeriod(const core::Atom& atom) {
  const int64_t period = atom->IsRemainder() ? atom->b.AsConstant().value_or(0) : 0;
  return period > 1 && period <= kLongestPeriod && (period & (period - 1)) == 0;
}

// Never below the remainder of `value` by `period`.
core::Expr Ceiling(const core::Expr& value, const core::Expr& period) {
  return core::FloorMod(value, period * 2) * 2;
}

bool IsProtected(const core::Atom& atom) {
  const auto caps = [](const core::Expr& remainder, const core::Expr& ceiling) {
    const auto own = remainder.AsAtom();
    return own && HasShortBinaryPeriod(*own) && ceiling == Ceiling((*own)->a, (*own)->b);
  };
  return atom->op == Op::kMin && (caps(atom->a, atom->b) || caps(atom->b, atom->a));
}

class RemainderRewriter {
 public:
  explicit RemainderRewriter(const std::vector<tir::Var>& varying) {
    for (const tir::Var& var : varying) varying_.insert(translator_.SymbolOf(var));
  }

  tir::Node Visit(const tir::Node& node, bool is_exposed) {
    if (const auto loop = node.As<tir::For>()) {
      if (loop->loop_kind() == tir::LoopKind::kThreadBinding) return node;
      is_exposed = !StoresVectors(loop->body());
    }
    if (node.kind() == Kind::kStore || node.kind() == Kind::kBind) {
      const auto unbounded = [this](const tir::Node& part) { return WithUnboundedDividend(part); };
      return is_exposed ? tir::RewriteUpwards(InStatement(node), unbounded) : node;
    }
    return tir::Rebuild(node, [&](const tir::Node& child) {
      return tir::IsStmt(child) ? Visit(child, is_exposed) : child;
    });
  }

 private:
  bool Varies(const core::Atom& atom) const {
    return std::any_of(atom->symbols.begin(), atom->symbols.end(),
                       [this](core::SymbolId id) { return varying_.count(id) != 0; });
  }

  // TVM makes `(i - width) % 6` positive by adding nearly 2^31, and throws as it folds that sum.
  tir::Node WithUnboundedDividend(const tir::Node& node) {
    if (node.kind() != Kind::kFloorMod && node.kind() != Kind::kFloorDiv) return node;
    const auto division = node.To<tir::Binary>();
    const int64_t divisor = division.b().AsInt().value_or(1);
    if (division.dtype().bits() != 32 || (divisor & (divisor - 1)) == 0) return node;
    const core::Expr dividend = translator_.Lift(division.a()).value_or(0);
    const auto subtracts_parameter = [this](const core::Term& term) {
      return term.coefficient < 0 && !Varies(term.atom);
    };
    const auto varies = [this](const core::Term& term) { return Varies(term.atom); };
    const auto& terms = dividend.terms();
    if (std::none_of(terms.begin(), terms.end(), subtracts_parameter) ||
        std::none_of(terms.begin(), terms.end(), varies))
      return node;
    const tir::Expr zero = tir::Opaque(tir::IntConstant(division.dtype(), 0));
    return tir::Binary::Make(node.kind(), tir::Binary::Make(Kind::kAdd, division.a(), zero),
                             division.b());
  }

  static bool StoresVectors(const tir::Stmt& code) {
    bool found = false;
    tir::Walk(code, [&found](const tir::Node& node) {
      const auto store = node.As<tir::Store>();
      found |= store && store->value().dtype().lanes() > 1;
      return !found && !tir::IsExpr(node);
    });
    return found;
  }

  tir::Node InStatement(const tir::Node& node) {
    const auto load = node.As<tir::Load>();
    const auto store = node.As<tir::Store>();
    // With its quotient beside it, a remainder is part of an address that is no counter either.
    std::vector<core::Atom> beside;
    if (load || store) {
      for (const tir::Expr& index : load ? load->indices() : store->indices()) {
        for (const core::Atom& atom : core::AtomsOf(translator_.Lift(index).value_or(0)))
          beside.push_back(atom);
      }
    }
    return tir::MapChildren(node, [&](const tir::Node& child) -> tir::Node {
      const auto expr = child.To<tir::Expr>();
      const Translator::Meaning& meaning = translator_.MeaningOf(expr);
      if (meaning.cond) return child;
      if (!meaning.value) return WithNarrowCastProtected(InStatement(child).To<tir::Expr>());
      const core::Expr value = Protected(*meaning.value, beside);
      return value == *meaning.value ? expr
                                     : translator_.Emit(value, expr.dtype(), meaning.is_wide);
    });
  }

  // `int32(uint8(w))` is a remainder too.
  tir::Expr WithNarrowCastProtected(const tir::Expr& expr) {
    if (expr.kind() != Kind::kCast || !expr.dtype().IsIndex()) return expr;
    const tir::Expr narrow = expr.To<tir::Unary>().operand();
    const tir::DataType dtype = narrow.dtype();
    if (narrow.kind() != Kind::kCast || !dtype.IsUnsigned() || dtype.bits() > 16) return expr;
    const auto value = translator_.Lift(narrow.To<tir::Unary>().operand());
    if (!value) return expr;
    return translator_.Emit(Protected(core::FloorMod(*value, int64_t{1} << dtype.bits()), {}),
                            expr.dtype());
  }

  core::Expr Protected(const core::Expr& value, const std::vector<core::Atom>& beside) const {
    return core::MapAtoms(value, [&](const core::Atom& atom) {
      if (atom->op == Op::kSymbol || !Varies(atom) || IsProtected(atom)) return core::Expr(atom);
      const auto is_its_quotient = [&atom](const core::Atom& other) {
        return other->IsDivision() && !other->IsRemainder() && other->b == atom->b &&
               (other->a - atom->a).AsConstant();
      };
      if (!HasShortBinaryPeriod(atom)) {
        return core::MapOperands(
            atom, [&](const core::Expr& operand) { return Protected(operand, beside); });
      }
      if (std::any_of(beside.begin(), beside.end(), is_its_quotient)) return core::Expr(atom);
      return core::Min(core::Expr(atom), Ceiling(atom->a, atom->b));
    });
  }

  Translator translator_;
  std::set<core::SymbolId> varying_;
};

}  // namespace

tir::Stmt ProtectRemainders(const tir::Stmt& code, const std::vector<tir::Var>& iterators) {
  std::vector<tir::Var> varying = tir::DefinitionsUnder(code);
  varying.insert(varying.end(), iterators.begin(), iterators.end());
  return RemainderRewriter(varying).Visit(code, !iterators.empty()).To<tir::Stmt>();
}

}  // namespace padsched
