// The one answer to "may these two buffers share memory".
#pragma once

#include "tir/stmt.h"

namespace padsched {

enum class Overlap : uint8_t {
  kNone,
  // They are two arguments of a function without `tirx.noalias`, so it is up to the caller.
  kArguments,
  // They name one piece of memory, through `match_buffer` or `decl_buffer`, or that is not known.
  kShared,
};

Overlap OverlapOf(const tir::Buffer& a, const tir::Buffer& b, const tir::Function& function);

// Whether one tensor fits both, as in the call `f(a, a)`.
bool MayBeOneTensor(const tir::Buffer& a, const tir::Buffer& b, const tir::Function& function);

// Whether its memory is an argument's.
bool IsArgument(const tir::Buffer& buffer, const tir::Function& function);

struct ArgumentTest {
  tir::Stmt setup;
  tir::Expr condition;
};

// A run-time test that no argument which the function writes overlaps another. Nothing if the
// extent of an argument's memory is not known.
std::optional<ArgumentTest> DisjointArguments(const tir::Function& function);

}  // namespace padsched
