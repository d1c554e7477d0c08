// Puts run-time tests in front of a function's body.
#pragma once

#include "tir/stmt.h"

namespace padsched {

tir::Function WithAssertions(const tir::Function& function, std::vector<tir::Stmt> assertions);

// `fast`, which runs as `original` where the arguments overlap.
tir::Function WithFallback(const tir::Function& fast, const tir::Function& original);

}  // namespace padsched
