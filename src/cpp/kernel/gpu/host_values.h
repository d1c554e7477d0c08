// The integers that the host works out before a launch, and passes to the kernel as arguments.
//
// Each goes through a slot on the host's stack. TVM would inline a plain `let` into every thread.
#pragma once

#include <map>

#include "lift/translator.h"
#include "tir/scratch.h"

namespace padsched {

class HostValues {
 public:
  // While this lasts, the translator spells each of `sizes` as an int32.
  HostValues(const std::set<core::SymbolId>& sizes, Translator& translator);
  HostValues(const HostValues&) = delete;
  HostValues& operator=(const HostValues&) = delete;
  ~HostValues();

  // A symbol for `value`, if that follows from the sizes alone. It must fit 32 bits.
  std::optional<core::Expr> Pass(const core::Expr& value);
  // The same for any value that the host can work out, in `dtype`.
  core::Expr Hide(const core::Expr& value, tir::DataType dtype);
  // `value / divisor` by two multiplications, for a positive divisor that Pass would take.
  tir::Expr Quotient(const core::Expr& value, const core::Expr& divisor);
  // The host's code, followed by `launch`.
  tir::Stmt Then(const tir::Stmt& launch) const;

 private:
  tir::Var Define(const std::string& name, const tir::Expr& value);

  Translator* translator_;
  tir::HiddenIntegers slots_{"passed"};
  std::vector<tir::Stmt> definitions_;
  std::set<core::SymbolId> known_;
  std::map<core::SymbolId, tir::Var> originals_;
  std::map<core::Expr, core::Expr, core::StructuralOrder> passed_;
  std::map<core::Expr, std::pair<tir::Var, tir::Var>, core::StructuralOrder> reciprocals_;
};

}  // namespace padsched
