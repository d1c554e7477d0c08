// Computes several vectors of a long stencil tap by tap, and not one after the other.
//
// Alone, a vector of 49 taps is one chain of dependent additions, and loads each weight anew. Four
// at a time keep the adders busy and share the weights. No lane changes its order of operations.
#pragma once

#include "lift/translator.h"

namespace padsched {

// Joins up to `count` vector stores at a time, and unrolls loops to get that many. The stores of
// `code` must be free to run in any order.
tir::Stmt InterleaveVectors(const tir::Stmt& code, int count, Translator& translator);

}  // namespace padsched
