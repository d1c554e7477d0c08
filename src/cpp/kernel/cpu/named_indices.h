// Works out each address and test once, for all the taps that differ from it by a constant.
//
// TVM simplifies every copy of an index again in each of its passes, which is most of the time that
// a stencil of symbolic size takes to build. It sees through an integer `let`, so each value goes
// through memory first, which LLVM then leaves out.
#pragma once

#include "lift/translator.h"

namespace padsched {

tir::Stmt NameIndices(const tir::Stmt& code, Translator& translator);

}  // namespace padsched
