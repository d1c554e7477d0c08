#include "kernel/gpu/host_values.h"

#include <algorithm>

#include "core/simplify.h"

namespace padsched {
namespace {

using tir::Kind;

constexpr tir::DataType kPassed = tir::DataType::Int(32);
constexpr int kWordBits = 32;

}  // namespace

HostValues::HostValues(const std::set<core::SymbolId>& sizes, Translator& translator)
    : translator_(&translator), known_(sizes) {
  for (const core::SymbolId id : sizes) {
    const tir::Var wide = translator.VarOf(id);
    if (wide.dtype() == kPassed) continue;
    translator.Respell(id, Define(wide.name() + "_i32", tir::Cast(kPassed, wide)));
    originals_.emplace(id, wide);
  }
}

HostValues::~HostValues() {
  for (const auto& [id, wide] : originals_) translator_->Respell(id, wide);
}

std::optional<core::Expr> HostValues::Pass(const core::Expr& value) {
  const std::set<core::SymbolId> used = value.Symbols();
  if (!std::includes(known_.begin(), known_.end(), used.begin(), used.end()) ||
      core::MayDivideByZero(value, core::Facts()))
    return std::nullopt;
  return Hide(value, kPassed);
}

core::Expr HostValues::Hide(const core::Expr& value, tir::DataType dtype) {
  if (const auto known = passed_.find(value); known != passed_.end()) return known->second;
  const core::SymbolId id = translator_->SymbolOf(Define("size", translator_->Emit(value, dtype)));
  if (dtype == kPassed) known_.insert(id);
  return passed_.emplace(value, core::Expr::Symbol(id)).first->second;
}

// With m = 2^62 / d + 1, n * m / 2^62 exceeds n / d by at most n / 2^62, which is less than 1 / d.
tir::Expr HostValues::Quotient(const core::Expr& value, const core::Expr& divisor) {
  auto halves = reciprocals_.find(divisor);
  if (halves == reciprocals_.end()) {
    const tir::Expr reciprocal = translator_->Emit(
        core::TruncDiv(int64_t{1} << 62, core::Max(divisor, 1)) + 1, tir::DataType::Int(64));
    const tir::Var low =
        Define("reciprocal_low", tir::Cast(tir::DataType::UInt(kWordBits), reciprocal));
    const tir::Var high = Define(
        "reciprocal_high", tir::Cast(tir::DataType::UInt(kWordBits),
                                     tir::Binary::Make(Kind::kShiftRight, reciprocal, kWordBits)));
    halves = reciprocals_.emplace(divisor, std::pair(low, high)).first;
  }
  const tir::Expr dividend =
      tir::Cast(tir::DataType::UInt(kWordBits), translator_->Emit(value, kPassed));
  const auto times = [&dividend](const tir::Var& half) {
    return tir::Binary::Make(Kind::kMul, tir::Cast(tir::DataType::UInt(2 * kWordBits), dividend),
                             tir::Cast(tir::DataType::UInt(2 * kWordBits), half));
  };
  const auto& [low, high] = halves->second;
  const tir::Expr upper = tir::Binary::Make(
      Kind::kAdd, times(high), tir::Binary::Make(Kind::kShiftRight, times(low), kWordBits));
  return tir::Cast(kPassed, tir::Binary::Make(Kind::kShiftRight, upper, 30));
}

tir::Stmt HostValues::Then(const tir::Stmt& launch) const {
  return tir::Seq::Make({slots_.Declare(tir::Seq::Make(definitions_)), launch});
}

tir::Var HostValues::Define(const std::string& name, const tir::Expr& value) {
  tir::Var var = tir::Var::Make(name, value.dtype());
  definitions_.push_back(slots_.Define(var, value));
  return var;
}

}  // namespace padsched
