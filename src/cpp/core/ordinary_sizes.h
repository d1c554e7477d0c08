// Tells ordinary sizes from those so small that a pad folds over itself.
//
// A reflect pad of 3 is `x[3 - i]` on an axis of 4 or more. On a shorter one it bounces back, which
// takes more logic or a division. One test in front of a kernel keeps all that out of it.
#pragma once

#include <optional>
#include <vector>

#include "core/cut.h"
#include "core/interior.h"

namespace padsched::core {

// The weakest test found under which the edges are as simple as they are for very large sizes.
// `cuts` has one entry for each of `axes`.
Cond OrdinarySizes(const Nest& nest, const std::vector<Iterator>& axes,
                   const std::vector<std::optional<Cut>>& cuts, const Interior& interior,
                   const Facts& facts);

}  // namespace padsched::core
