// Divides a function into short functions, and puts those together again.
//
// Each step of the driver reads its whole function, so dividing a long one keeps the time linear in
// the stages. The body of a time loop, which repeats the same loop nests, is also a section. Its
// stages are then at the top of a function, where rules can take them.
#pragma once

#include <tuple>
#include <vector>

#include "tir/stmt.h"

namespace padsched {

// A function, and those of its own buffers that other sections or time steps use too, which must
// stay stored.
using Section = std::tuple<tir::Function, std::vector<tir::Buffer>>;

// None unless the function is long or has a time loop, and its arguments do not overlap.
std::vector<Section> SplitIntoSections(const tir::Function& function);

// `function`, with each of its sections in a new form.
tir::Function JoinSections(const tir::Function& function,
                           const std::vector<tir::Function>& sections);

}  // namespace padsched
