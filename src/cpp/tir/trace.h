// The record of the primitives that a schedule has applied.
#pragma once

#include <functional>
#include <set>
#include <string>

#include "tir/schedule.h"

namespace padsched::tir {

class Trace : public Node {
 public:
  using Node::Node;
  static bool Matches(const Node& node) { return node.type_name() == "s_tir.Trace"; }

  // A schedule's own trace grows with it. This one does not.
  Trace Copy() const;

  // Throws a ValueError for what would end the process in TVM.
  void Check() const;

  // Calls `before_annotating` with the handle, key and value ahead of each annotation of `keys`.
  void ApplyTo(const Schedule& schedule, const std::set<std::string>& keys,
               const std::function<void(const Handle&, const std::string&, int64_t)>&
                   before_annotating) const;
};

}  // namespace padsched::tir
