// Tiles an iteration space with an interior box and the edge boxes around it.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "core/cut.h"
#include "core/interior.h"
#include "core/policy.h"

namespace padsched::core {

// One cut for each of `axes`, or none where the axis has no boundary. A constraint on several
// axes, such as `y + tap >= 1`, cuts the one that moves it furthest, for all values of the rest.
std::vector<std::optional<Cut>> CutAxes(const std::vector<Iterator>& axes,
                                        const std::vector<Expr>& constraints,
                                        const Interior& interior, const Facts& facts);

struct AxisCut {
  size_t axis = 0;
  Cut cut;
  Policy policy = Policy::kAuto;
};

struct Region {
  struct Slice {
    size_t axis = 0;
    Part part;
  };
  std::vector<Slice> slices;  // An axis that is not listed is whole.

  bool IsInterior() const;
  Cond Holds() const;
};

// The regions in the order of a row-major walk. `cuts` run from the outermost axis inward.
// Returns nothing if there would be more than kMaxPieces.
std::optional<std::vector<Region>> PlanRegions(const std::vector<AxisCut>& cuts);

}  // namespace padsched::core
