// Decides whether an access gives each iteration a place of its own.
#pragma once

#include "core/facts.h"
#include "core/nest.h"

namespace padsched::core {

// The position of an axis on which two iterations may differ although all of `indices` are equal
// for them. Nothing if that is proved impossible. `facts` hold outside the axes.
std::optional<size_t> CollidingAxis(const std::vector<Expr>& indices,
                                    const std::vector<Iterator>& axes, const Facts& facts);

}  // namespace padsched::core
