// Keeps each division by a symbol under the tests that protect it.
//
// TVM hoists a repeated subexpression out of branches and past assertions, so an empty axis would
// trap before its check ran. It never moves a call, and a `reinterpret` to the same type is free.
#pragma once

#include "tir/stmt.h"

namespace padsched::rewrite {

// For finished code only: the analysis does not see through the result.
tir::Stmt PinDivisions(const tir::Stmt& code);

}  // namespace padsched::rewrite
