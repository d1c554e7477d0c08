// Moves between the two spellings of a value that holds sums of variable length:
//
//   total = -0.0
//   for r in range(n): total = total + a[r]      <->      y[i] = sum(r < n: a[r]) + b[i]
//   y[i] = total + b[i]
//
// TVM compiles the left one. The right one is one store of a pure value, which is what the analysis
// and the kernel builders take. Where a cut resolves a sum away, its loop is never emitted.
#pragma once

#include "tir/scratch.h"
#include "tir/sum.h"

namespace padsched {

// A body that adds up private scalars and then stores one value, as that store. Any other body
// comes back as it is.
tir::Stmt CollapseSumLoops(const tir::Stmt& body);

// Writes out each sum as a loop in front of its store, under the conditions that guard it.
using MakeScratch = tir::Scratch (*)(const std::string&, tir::DataType);
tir::Stmt ExpandSums(const tir::Stmt& code, MakeScratch make_scratch = tir::Scratch::Local);

}  // namespace padsched
