// The analysis of one outermost loop and all that it holds, in terms of its loop variables.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "core/cut.h"
#include "core/interior.h"
#include "lift/survey.h"

namespace padsched {

// What is known at one statement.
struct Scope {
  core::Facts facts;
  std::set<core::SymbolId> symbols;  // Those that may be used there.
  core::Nest around;                 // The enclosing iterators, and typical values of the rest.

  static Scope AtTopOf(const tir::Function& function, Translator& translator);
  [[nodiscard]] Scope Assuming(const core::Cond& cond) const;
  [[nodiscard]] Scope Inside(const core::Iterator& loop) const;
};

// How one loop can reach the interior.
struct LoopCut {
  std::optional<core::Cut> ranges;
  // What a branch must test as well: the limits on a coordinate of a fused loop are no range.
  core::Cond coordinates;
  // Whether the parts are different work, as in a concatenation, and not a pad's edges.
  bool has_seams = false;

  bool Exists() const { return ranges || !coordinates.IsTrue(); }
  core::Cond InInterior() const;
  // Whether `part` is the interior, or other work of a similar size. The rest are edges.
  bool IsMajor(const core::Part& part, const core::Interior& interior) const;
};

class LoopNest {
 public:
  LoopNest(const tir::For& outermost, const Scope& scope, Translator& translator);

  const core::Interior& interior() const { return interior_; }
  // `loop` is one of the nest's loops, or a specialized copy with the same variable.
  LoopCut CutOf(const tir::For& loop, const Scope& scope) const;
  // That every constraint which varies with a loop inside `loop` holds, unless `loop` owns it.
  core::Cond InnerInterior(const tir::For& loop, const core::Cond& own,
                           const core::Facts& facts) const;

 private:
  Translator* translator_;
  core::Interior interior_;
  std::map<core::SymbolId, std::vector<core::Iterator>> inner_;
};

}  // namespace padsched
