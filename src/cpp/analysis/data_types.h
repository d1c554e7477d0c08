// The types that a target must have in order to run a block.
#pragma once

#include <set>
#include <string>

#include "tir/stmt.h"

namespace padsched {

// Those of its buffers and of the values that it computes, but not of its indices and conditions.
std::set<std::string> DataTypesOf(const tir::Block& block);

}  // namespace padsched
