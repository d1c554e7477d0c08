// Integer arithmetic that wraps around, in every language that TVM emits.
//
// TVM tells LLVM that arithmetic of 32 bits or more never wraps around, unsigned included. C and
// its kin compute narrower integers as `int`, and wrap them around only when they store.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// A value of 8 or 16 bits, or an unsigned one, as it would come back from memory.
tir::Expr AsIfStored(const tir::Expr& value);

// The same for any value, in the place of a load of it. Arithmetic on int32 or int64 data that may
// overflow is done as unsigned, or its consumer would be simplified as if it could not.
tir::Expr AsIfLoaded(const tir::Expr& value);

// A uint32 sum, difference or product, done in 64 bits, where it cannot overflow.
tir::Expr InSixtyFourBits(const tir::Binary& operation);

// A uint64 one, by steps that cannot overflow. It is unchanged if it cannot itself.
tir::Expr InSafeSteps(const tir::Binary& operation);

}  // namespace padsched
