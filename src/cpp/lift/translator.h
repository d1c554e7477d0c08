// Translates index arithmetic between TVM's IR and the core, in both directions.
//
// Only pure arithmetic on int32 and int64 variables is lifted. Like TVM, this takes such arithmetic
// not to overflow. Loads, calls, narrowing casts and other types stay in the IR, apart from indices
// that are compared as unsigned, so that one test serves for both ends of an axis.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "core/facts.h"
#include "core/format.h"
#include "core/nest.h"
#include "tir/stmt.h"

namespace padsched {

class Translator {
 public:
  // What one IR expression means. At most one of `value` and `cond` is set.
  struct Meaning {
    std::optional<core::Expr> value;
    std::optional<core::Cond> cond;
    bool is_wide = false;       // Part of it is computed in 64 bits.
    bool is_piecewise = false;  // It is spelt with more than sums and products.
  };

  const Meaning& MeaningOf(const tir::Expr& expr);
  std::optional<core::Expr> Lift(const tir::Expr& expr) { return MeaningOf(expr).value; }
  // What must hold where `condition` has the given outcome. The parts about data are left out.
  core::Cond Implied(const tir::Expr& condition, bool outcome);
  // What holds in `child` because `parent` is a branch or has a predicate.
  core::Cond GuardOf(const tir::Node& parent, const tir::Node& child);
  std::optional<core::Iterator> LiftIterator(const tir::Var& var, const tir::Expr& min,
                                             const tir::Expr& extent);
  std::optional<core::Iterator> LiftLoop(const tir::For& loop);
  // Nothing unless `expr` is the sum over a window.
  std::optional<core::Iterator> LiftWindow(const tir::Expr& expr);
  core::SymbolId SymbolOf(const tir::Var& var);
  // From now on the symbol is emitted as `var`, which has the same value.
  void Respell(core::SymbolId id, const tir::Var& var) {
    retired_.push_back(std::exchange(vars_.at(id), var));
    symbols_.emplace(var.id(), id);
  }
  const tir::Var& VarOf(core::SymbolId id) const { return vars_.at(id); }

  // Computes in 64 bits if `is_wide`, or if any operand needs them.
  tir::Expr Emit(const core::Expr& expr, tir::DataType dtype, bool is_wide = false) const;
  tir::Expr Emit(const core::Cond& cond, bool is_wide = false) const;

  template <typename T>
  std::string Format(const T& value) const {
    return core::Format(value, [this](core::SymbolId id) { return VarOf(id).name(); });
  }

  // What the function's signature guarantees: no buffer has a negative size, and a size that it
  // casts to int32 fits. Call this before lifting anything else.
  core::Facts SignatureFacts(const tir::Function& function);
  // Sizes are taken to be large, and other scalar parameters, such as pad widths, small.
  std::map<core::SymbolId, int64_t> TypicalValues(const tir::Function& function);

 private:
  Meaning Interpret(const tir::Expr& expr);
  std::optional<core::Expr> SignedTwin(const tir::Expr& value, Meaning& whole);
  void InterpretUnsigned(const tir::Expr& expr, Meaning& result);
  bool NeedsWide(const core::Expr& expr) const;
  tir::Expr EmitSum(const core::Expr& expr, tir::DataType dtype) const;
  tir::Expr EmitAtom(const core::Atom& atom, tir::DataType dtype) const;

  std::vector<tir::Var> vars_;
  std::vector<tir::Var> retired_;           // Their addresses are still keys.
  std::vector<core::Expr> narrowed_sizes_;  // Those that the signature itself casts to int32.
  std::unordered_map<const void*, core::SymbolId> symbols_;
  // Each entry holds its expression, so that the address is not used again.
  std::unordered_map<const void*, std::pair<tir::Expr, Meaning>> meanings_;
};

}  // namespace padsched
