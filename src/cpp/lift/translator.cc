#include "lift/translator.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/checked.h"
#include "core/simplify.h"
#include "tir/sum.h"
#include "tir/walk.h"

namespace padsched {
namespace {

using core::kTypicalParameter;
using core::kTypicalSize;
using core::Op;
using tir::Kind;

constexpr std::array<std::pair<Kind, Op>, 7> kOperations{{{Kind::kMul, Op::kProduct},
                                                          {Kind::kFloorDiv, Op::kFloorDiv},
                                                          {Kind::kFloorMod, Op::kFloorMod},
                                                          {Kind::kDiv, Op::kTruncDiv},
                                                          {Kind::kMod, Op::kTruncMod},
                                                          {Kind::kMin, Op::kMin},
                                                          {Kind::kMax, Op::kMax}}};

std::optional<core::Expr> Arithmetic(Kind kind, const core::Expr& a, const core::Expr& b) {
  if (kind == Kind::kAdd) return a + b;
  if (kind == Kind::kSub) return a - b;
  for (const auto& [spelling, op] : kOperations) {
    if (spelling == kind) return core::Apply(op, a, b);
  }
  const int64_t constant = b.AsConstant().value_or(-1);
  if (constant < 0 || constant >= std::numeric_limits<int32_t>::max()) return std::nullopt;
  if (kind == Kind::kShiftRight && constant < 31) return core::FloorDiv(a, int64_t{1} << constant);
  if (kind == Kind::kBitwiseAnd && (constant & (constant + 1)) == 0) {
    return core::FloorMod(a, constant + 1);
  }
  return std::nullopt;
}

std::optional<core::Cond> Comparison(Kind kind, const core::Expr& a, const core::Expr& b) {
  switch (kind) {
    case Kind::kEqual:
      return core::Equal(a, b);
    case Kind::kNotEqual:
      return !core::Equal(a, b);
    case Kind::kLess:
      return core::Less(a, b);
    case Kind::kLessEqual:
      return !core::Less(b, a);
    case Kind::kGreater:
      return core::Less(b, a);
    case Kind::kGreaterEqual:
      return !core::Less(a, b);
    default:
      return std::nullopt;
  }
}

// As unsigned, a negative number lies above all others.
core::Cond UnsignedLess(const core::Expr& a, const core::Expr& b) {
  const core::Cond a_is_small = core::GreaterEqual(a, 0);
  return (a_is_small && core::Less(a, b)) || (core::Less(b, 0) && (a_is_small || core::Less(a, b)));
}

bool IsConjunction(Kind kind) { return kind == Kind::kAnd || kind == Kind::kBitwiseAnd; }

bool IsDisjunction(Kind kind) { return kind == Kind::kOr || kind == Kind::kBitwiseOr; }

bool DividesBySymbol(const core::Expr& expr) { return core::MayDivideByZero(expr, core::Facts()); }

}  // namespace

core::SymbolId Translator::SymbolOf(const tir::Var& var) {
  const auto [entry, is_new] =
      symbols_.emplace(var.id(), static_cast<core::SymbolId>(vars_.size()));
  if (is_new) vars_.push_back(var);
  return entry->second;
}

const Translator::Meaning& Translator::MeaningOf(const tir::Expr& expr) {
  auto known = meanings_.find(expr.id());
  if (known == meanings_.end()) {
    Meaning meaning;
    try {
      meaning = Interpret(expr);
    } catch (const core::Overflow&) {
      meaning = {};
    }
    known = meanings_.emplace(expr.id(), std::pair(expr, meaning)).first;
  }
  return known->second.second;
}

Translator::Meaning Translator::Interpret(const tir::Expr& expr) {
  const tir::DataType dtype = expr.dtype();
  Meaning result;
  if (!dtype.IsIndex() && !dtype.IsBool()) return result;
  const Kind kind = expr.kind();
  result.is_wide = dtype.bits() == 64;
  const auto operand = [&](const tir::Expr& child) -> const Meaning& {
    const Meaning& meaning = MeaningOf(child);
    result.is_wide |= meaning.is_wide;
    result.is_piecewise |= meaning.is_piecewise;
    return meaning;
  };

  if (const auto constant = expr.AsInt()) {
    if (dtype.IsBool()) result.cond = core::Cond(*constant != 0);
    if (dtype.IsIndex()) result.value = *constant;
  } else if (const auto var = expr.As<tir::Var>()) {
    if (dtype.IsIndex()) result.value = core::Expr::Symbol(SymbolOf(*var));
  } else if (const auto unary = expr.As<tir::Unary>()) {
    const Meaning& a = operand(unary->operand());
    if (dtype.IsBool() && a.cond) result.cond = kind == Kind::kNot ? !*a.cond : *a.cond;
    if (dtype.IsIndex() && a.cond) result.value = core::Select(*a.cond, 1, 0);
    const auto fits = [&a](const core::Expr& size) {
      return (size - a.value.value_or(0)).AsConstant().has_value();
    };
    if (dtype.IsIndex() && a.value &&
        (dtype.bits() >= unary->operand().dtype().bits() ||
         std::any_of(narrowed_sizes_.begin(), narrowed_sizes_.end(), fits))) {
      result.value = a.value;
    }
    result.is_piecewise |= a.cond.has_value();
  } else if (const auto choice = expr.As<tir::Choice>()) {
    const Meaning& condition = operand(choice->condition());
    const Meaning& a = operand(choice->if_true());
    const Meaning& b = operand(choice->if_false());
    if (condition.cond && a.value && b.value) {
      result.value = core::Select(*condition.cond, *a.value, *b.value);
    }
    result.is_piecewise = true;
  } else if (const auto binary = expr.As<tir::Binary>()) {
    const Meaning& a = operand(binary->a());
    const Meaning& b = operand(binary->b());
    if (a.cond && b.cond && IsConjunction(kind)) result.cond = *a.cond && *b.cond;
    if (a.cond && b.cond && IsDisjunction(kind)) result.cond = *a.cond || *b.cond;
    if (a.value && b.value && dtype.IsBool()) result.cond = Comparison(kind, *a.value, *b.value);
    if (const auto x = binary->a().AsInt(), y = binary->b().AsInt();
        x && y && dtype.IsBool() && !result.cond) {
      result.cond = Comparison(kind, *x, *y);  // Of any integer type.
    }
    if (a.value && b.value && dtype.IsIndex()) result.value = Arithmetic(kind, *a.value, *b.value);
    if (result.value && (kind == Kind::kSub || kind == Kind::kAdd)) {
      result.value = core::RecoverRemainders(*result.value);
    }
    result.is_piecewise |= kind != Kind::kAdd && kind != Kind::kSub && kind != Kind::kMul;
  }
  if (!result.value && !result.cond) InterpretUnsigned(expr, result);
  return result;
}

// The signed index that has the same bits as the unsigned `value`.
std::optional<core::Expr> Translator::SignedTwin(const tir::Expr& value, Meaning& whole) {
  constexpr int64_t kLargestOffset = int64_t{1} << 24;
  const tir::DataType dtype = value.dtype();
  if (!dtype.IsUnsigned() || dtype.bits() < 32 || dtype.lanes() != 1) return std::nullopt;
  if (const auto constant = value.AsInt()) {
    if (*constant < 0 || *constant > std::numeric_limits<int32_t>::max()) return std::nullopt;
    return *constant;
  }
  if (value.kind() == Kind::kCast) {
    const tir::Expr index = value.To<tir::Unary>().operand();
    if (!index.dtype().IsIndex() || index.dtype().bits() > dtype.bits()) return std::nullopt;
    whole.is_wide |= MeaningOf(index).is_wide;
    return Lift(index);
  }
  if (value.kind() != Kind::kSub) return std::nullopt;
  const auto both = value.To<tir::Binary>();
  const auto a = SignedTwin(both.a(), whole);
  const int64_t offset = both.b().AsInt().value_or(-1);
  if (!a || offset < 0 || offset > kLargestOffset) return std::nullopt;
  return *a - offset;
}

// `uint32(i) < n`, and the clamp `int32(min(uint32(i), n))`.
void Translator::InterpretUnsigned(const tir::Expr& expr, Meaning& result) {
  const bool is_clamp = expr.kind() == Kind::kCast && expr.dtype().IsIndex();
  const auto both = (is_clamp ? expr.To<tir::Unary>().operand() : expr).As<tir::Binary>();
  if (!both) return;
  const auto a = SignedTwin(both->a(), result);
  const auto b = SignedTwin(both->b(), result);
  if (!a || !b) return;
  const Kind kind = both->kind();
  if (is_clamp && kind == Kind::kMin && both->dtype().bits() == expr.dtype().bits())
    result.value = core::Select(UnsignedLess(*b, *a), *b, *a);
  if (is_clamp) {
    result.is_piecewise = true;
    return;
  }
  if (kind == Kind::kEqual || kind == Kind::kNotEqual) result.cond = Comparison(kind, *a, *b);
  if (kind == Kind::kLess) result.cond = UnsignedLess(*a, *b);
  if (kind == Kind::kGreater) result.cond = UnsignedLess(*b, *a);
  if (kind == Kind::kLessEqual) result.cond = !UnsignedLess(*b, *a);
  if (kind == Kind::kGreaterEqual) result.cond = !UnsignedLess(*a, *b);
}

core::Cond Translator::GuardOf(const tir::Node& parent, const tir::Node& child) {
  if (const auto realize = parent.As<tir::Realize>()) return Implied(realize->predicate(), true);
  const auto branch = parent.As<tir::If>();
  if (!branch || (branch->else_case() && branch->else_case()->SameAs(branch->then_case())))
    return core::Cond();
  return Implied(branch->condition(), child.SameAs(branch->then_case()));
}

core::Cond Translator::Implied(const tir::Expr& condition, bool outcome) {
  if (const auto& cond = MeaningOf(condition).cond) return outcome ? *cond : !*cond;
  const Kind kind = condition.kind();
  if (condition.dtype().IsBool() && (outcome ? IsConjunction(kind) : IsDisjunction(kind))) {
    const auto both = condition.To<tir::Binary>();
    return Implied(both.a(), outcome) && Implied(both.b(), outcome);
  }
  return core::Cond(true);
}

std::optional<core::Iterator> Translator::LiftIterator(const tir::Var& var, const tir::Expr& min,
                                                       const tir::Expr& extent) {
  const auto begin = Lift(min);
  const auto count = Lift(extent);
  if (!var.dtype().IsIndex() || !begin || !count) return std::nullopt;
  return core::Iterator{SymbolOf(var), {*begin, *begin + *count}};
}

std::optional<core::Iterator> Translator::LiftWindow(const tir::Expr& expr) {
  const auto sum = expr.As<tir::Sum>();
  if (!sum || !sum->form().is_window) return std::nullopt;
  return LiftIterator(sum->counter(), tir::IntConstant(sum->counter().dtype(), 0), sum->count());
}

std::optional<core::Iterator> Translator::LiftLoop(const tir::For& loop) {
  if (!loop.HasUnitStep()) return std::nullopt;
  return LiftIterator(loop.var(), loop.min(), loop.extent());
}

bool Translator::NeedsWide(const core::Expr& expr) const {
  const auto is_large = [](int64_t value) {
    return std::abs(value) > std::numeric_limits<int32_t>::max();
  };
  const auto is_wide = [&](const core::Term& term) {
    const core::Atom& atom = term.atom;
    if (is_large(term.coefficient)) return true;
    if (atom->op == Op::kSymbol) return VarOf(atom->symbol).dtype().bits() == 64;
    return NeedsWide(atom->a) || NeedsWide(atom->b);
  };
  return is_large(expr.constant()) ||
         std::any_of(expr.terms().begin(), expr.terms().end(), is_wide);
}

tir::Expr Translator::Emit(const core::Expr& expr, tir::DataType dtype, bool is_wide) const {
  const bool wide = is_wide || dtype.bits() == 64 || NeedsWide(expr);
  return tir::Cast(dtype, EmitSum(expr, tir::DataType::Int(wide ? 64 : 32)));
}

tir::Expr Translator::Emit(const core::Cond& cond, bool is_wide) const {
  if (cond.kind() == core::Cond::Kind::kNonNegative) {
    const auto dtype = tir::DataType::Int(is_wide || NeedsWide(cond.expr()) ? 64 : 32);
    const auto [larger, smaller] = core::SplitBySign(cond.expr());
    // An upper limit reads best, and is what TVM's analyses expect, as `i < end`.
    if (larger.AsConstant() || (!smaller.AsConstant() && smaller.constant() > 0)) {
      const auto [end, position] = core::SplitBySign(cond.expr() + 1);
      return tir::Binary::Make(Kind::kLess, EmitSum(position, dtype), EmitSum(end, dtype));
    }
    return tir::Binary::Make(Kind::kLessEqual, EmitSum(smaller, dtype), EmitSum(larger, dtype));
  }
  const bool all = cond.kind() == core::Cond::Kind::kAll;
  tir::Expr result = tir::BoolConstant(all);
  for (const core::Cond& part : cond.parts()) {
    const tir::Expr next = Emit(part, is_wide);
    const std::vector<core::Expr> comparisons = part.Comparisons();
    // TVM's `and` and `or` evaluate both sides, but an earlier part may be what guards a division.
    if (!result.AsInt() && std::any_of(comparisons.begin(), comparisons.end(), DividesBySymbol)) {
      const tir::Expr decided = tir::BoolConstant(!all);
      result = tir::Choice::Make(result, all ? next : decided, all ? decided : next, /*lazy=*/true);
    } else {
      result = all ? tir::And(result, next) : tir::Or(result, next);
    }
  }
  return result;
}

tir::Expr Translator::EmitSum(const core::Expr& expr, tir::DataType dtype) const {
  std::optional<tir::Expr> sum;
  const auto append = [&](Kind sign, const tir::Expr& term) {
    if (!sum && sign == Kind::kSub) sum = tir::IntConstant(dtype, 0);
    sum = sum ? tir::Binary::Make(sign, *sum, term) : term;
  };
  const auto [added, subtracted] = core::SplitBySign(expr);
  for (const auto& [sign, side] :
       {std::pair(Kind::kAdd, added), std::pair(Kind::kSub, subtracted)}) {
    for (const core::Term& term : side.terms()) {
      const tir::Expr atom = EmitAtom(term.atom, dtype);
      append(sign,
             term.coefficient == 1
                 ? atom
                 : tir::Binary::Make(Kind::kMul, atom, tir::IntConstant(dtype, term.coefficient)));
    }
    if (side.constant() != 0 && !expr.AsConstant())
      append(sign, tir::IntConstant(dtype, side.constant()));
  }
  return sum ? *sum : tir::IntConstant(dtype, expr.constant());
}

tir::Expr Translator::EmitAtom(const core::Atom& atom, tir::DataType dtype) const {
  if (atom->op == Op::kSymbol) return tir::Cast(dtype, VarOf(atom->symbol));
  // Facts can leave this in a branch that is never taken, and TVM would refuse to compile it.
  if (atom->IsDivision() && atom->b == 0) return tir::IntConstant(dtype, 0);
  const tir::Expr a = EmitSum(atom->a, dtype);
  const tir::Expr b = EmitSum(atom->b, dtype);
  if (atom->op == Op::kSelect) {
    const bool lazy = DividesBySymbol(atom->a) || DividesBySymbol(atom->b);
    return tir::Choice::Make(Emit(atom->cond, dtype.bits() == 64), a, b, lazy);
  }
  const auto* const operation =
      std::find_if(kOperations.begin(), kOperations.end(),
                   [&atom](const auto& entry) { return entry.second == atom->op; });
  return tir::Binary::Make(operation->first, a, b);
}

core::Facts Translator::SignatureFacts(const tir::Function& function) {
  core::Cond sizes;
  for (const tir::Var& param : function.params()) {
    const auto buffer = param.As<tir::Buffer>();
    if (!buffer) continue;
    for (const tir::Expr& size : buffer->shape()) {
      for (const tir::Unary& cast : tir::Collect<tir::Unary>(size)) {
        if (const auto narrowed = Lift(cast.operand())) narrowed_sizes_.push_back(*narrowed);
      }
      if (const auto value = Lift(size)) sizes = sizes && core::GreaterEqual(*value, 0);
    }
  }
  return core::Facts().With(sizes);
}

std::map<core::SymbolId, int64_t> Translator::TypicalValues(const tir::Function& function) {
  std::map<core::SymbolId, int64_t> values;
  for (const tir::Var& param : function.params()) {
    if (param.dtype().IsIndex()) values[SymbolOf(param)] = kTypicalParameter;
  }
  for (const tir::Var& param : function.params()) {
    const auto buffer = param.As<tir::Buffer>();
    if (!buffer) continue;
    for (const tir::Expr& size : buffer->shape()) {
      const core::Expr value = Lift(size).value_or(0);
      for (const core::SymbolId symbol : value.Symbols()) {
        if (value.Symbols().size() == 1 && value.constant() <= 0) values[symbol] = kTypicalSize;
        values.emplace(symbol, kTypicalSize);
      }
    }
  }
  // Beside a very wide pad, a typical axis is longer still, so that it has an interior.
  std::vector<tir::Var> buffers = function.params();
  if (const auto root = function.body().As<tir::Realize>()) {
    for (const tir::Buffer& buffer : root->block().allocations()) buffers.push_back(buffer);
  }
  for (const tir::Var& var : buffers) {
    if (!tir::Buffer::Matches(var)) continue;
    for (const tir::Expr& size : var.To<tir::Buffer>().shape()) {
      const core::Expr value = Lift(size).value_or(0);
      const int64_t width = std::min<int64_t>(std::abs(value.constant()), INT32_MAX);
      for (const core::SymbolId symbol : value.Symbols()) {
        const auto known = values.find(symbol);
        if (known != values.end() && known->second >= kTypicalSize)
          known->second = std::max(known->second, 4 * width);
      }
    }
  }
  return values;
}

}  // namespace padsched
