// Divides the loop nests of a long function into short functions, and puts those together again.
// Each step of the driver reads its whole function, so this keeps the time linear in the stages.
#pragma once

#include <tuple>
#include <vector>

#include "tir/stmt.h"

namespace padsched {

// A function, and those of its own buffers that other sections use too, which must stay stored.
using Section = std::tuple<tir::Function, std::vector<tir::Buffer>>;

// None unless the function is a long sequence of loop nests, and its arguments do not overlap.
std::vector<Section> SplitIntoSections(const tir::Function& function);

tir::Function JoinSections(const std::vector<tir::Function>& sections);

}  // namespace padsched
