#include "core/format.h"

#include <cstdlib>

namespace padsched::core {
namespace {

std::string Operand(const Expr& expr, const SymbolNames& names) {
  const auto atom = expr.AsAtom();
  const bool bare = atom ? !(*atom)->IsDivision() : expr.AsConstant().value_or(-1) >= 0;
  return bare ? Format(expr, names) : "(" + Format(expr, names) + ")";
}

std::string FormatAtom(const Atom& atom, const SymbolNames& names) {
  const auto infix = [&](const char* sign) {
    return Operand(atom->a, names) + sign + Operand(atom->b, names);
  };
  const auto call = [&](const std::string& head) {
    return head + Format(atom->a, names) + ", " + Format(atom->b, names) + ")";
  };
  switch (atom->op) {
    case Op::kSymbol:
      return names(atom->symbol);
    case Op::kProduct:
      return infix(" * ");
    case Op::kFloorDiv:
      return infix(" // ");
    case Op::kFloorMod:
      return infix(" % ");
    case Op::kTruncDiv:
      return call("truncdiv(");
    case Op::kTruncMod:
      return call("truncmod(");
    case Op::kMin:
      return call("min(");
    case Op::kMax:
      if (atom->a != -atom->b) return call("max(");
      return "abs(" + Format(atom->a, names) + ")";
    case Op::kSelect:
      break;
  }
  return call("select(" + Format(atom->cond, names) + ", ");
}

// `sum` has positive coefficients only.
std::string JoinTerms(const Expr& sum, const std::string& sign, const SymbolNames& names) {
  std::string text;
  for (const Term& term : sum.terms()) {
    text += (text.empty() ? "" : sign) + FormatAtom(term.atom, names);
    if (term.coefficient != 1) text += " * " + std::to_string(term.coefficient);
  }
  if (sum.constant() != 0) text += (text.empty() ? "" : sign) + std::to_string(sum.constant());
  return text;
}

}  // namespace

std::pair<Expr, Expr> SplitBySign(const Expr& expr) {
  Expr positive = expr.constant() > 0 ? expr.constant() : 0;
  for (const Term& term : expr.terms()) {
    if (term.coefficient > 0) positive = positive + Expr(term.atom) * term.coefficient;
  }
  return {positive, positive - expr};
}

std::string Format(const Expr& expr, const SymbolNames& names) {
  if (const auto value = expr.AsConstant()) return std::to_string(*value);
  const auto [added, subtracted] = SplitBySign(expr);
  const std::string head = added == 0 ? "0" : JoinTerms(added, " + ", names);
  return subtracted == 0 ? head : head + " - " + JoinTerms(subtracted, " - ", names);
}

std::string Format(const Cond& cond, const SymbolNames& names) {
  if (cond.kind() == Cond::Kind::kNonNegative) {
    const auto [larger, smaller] = SplitBySign(cond.expr());
    if (larger.AsConstant()) return Format(smaller, names) + " <= " + Format(larger, names);
    return Format(larger, names) + " >= " + Format(smaller, names);
  }
  if (cond.parts().empty()) return cond.IsTrue() ? "True" : "False";
  std::string text;
  for (const Cond& part : cond.parts()) {
    if (!text.empty()) text += cond.kind() == Cond::Kind::kAll ? " and " : " or ";
    text += part.parts().empty() ? Format(part, names) : "(" + Format(part, names) + ")";
  }
  return text;
}

}  // namespace padsched::core
