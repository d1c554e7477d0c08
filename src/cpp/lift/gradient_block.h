// The block of `ops.pad_grad`.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// Marks it, as the gradient of a constant pad is a plain slice, with no boundary to be known by.
constexpr const char* kGradientKey = "padsched.pad_grad";

// A gradient with loops in its body comes from `te.extern`, which puts a block without iterators
// around it. This removes each such wrapper, and gives its name to the block inside.
tir::Function UnwrapGradients(const tir::Function& function);

}  // namespace padsched
