// Gives the blocks at the top of a function the form that TE gives a tensor's stage, so that a GPU
// rule can take them. Two kinds lack it:
//
// - A block that computes a scalar has no spatial loop. It gets one of a single iteration.
// - `decompose_padding` puts each piece of a reduction in a block of its own, which is dropped.
#pragma once

#include "tir/stmt.h"

namespace padsched {

tir::Function WithPlainNests(const tir::Function& function);

}  // namespace padsched
