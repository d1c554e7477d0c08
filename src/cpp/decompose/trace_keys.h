// How a trace records `decompose_padding`. This is a stored format, and no other file knows it.
//
// A cut is an annotation that is set and at once removed. The later steps of a trace rely on the
// pieces that it made, so each key stands for the rules that built them when the key was new.
#pragma once

#include <set>
#include <string>

namespace padsched {

// The defaults are the rules of a new cut.
struct PieceRules {
  bool prefers_named_guards = false;  // Under a tile of symbolic size.
  bool only_equal_shapes_overlap = false;
  bool clamps_reads = true;  // Or else a piece declares single elements as its reads.
  bool sees_periods = true;
};

// What a cut has that makes one of those rules matter.
struct PieceTraits {
  bool is_under_symbolic_tile = false;
  bool keeps_order = false;
  bool has_periods = false;
  bool needs_predicate = false;
};

std::set<std::string> TraceKeys();
// `key` is one of those.
PieceRules RulesOfKey(const std::string& key);
// The earliest key that stands for a new cut, so that the most releases can replay it.
const char* KeyOfCut(const PieceTraits& traits);

}  // namespace padsched
