#include "decompose/trace_keys.h"

namespace padsched {
namespace {

constexpr const char* kFirstKey = "padsched.decompose_padding";
constexpr const char* kInTilesKey = "padsched.decompose_padding_in_tiles";
constexpr const char* kLatestKey = "padsched.decompose_padding_exactly";

}  // namespace

std::set<std::string> TraceKeys() { return {kFirstKey, kInTilesKey, kLatestKey}; }

PieceRules RulesOfKey(const std::string& key) {
  PieceRules rules;
  if (key == kLatestKey) return rules;
  rules.only_equal_shapes_overlap = true;
  rules.clamps_reads = false;
  rules.sees_periods = false;
  rules.prefers_named_guards = key == kFirstKey;
  return rules;
}

const char* KeyOfCut(const PieceTraits& traits) {
  if (traits.keeps_order || traits.has_periods || traits.needs_predicate) return kLatestKey;
  return traits.is_under_symbolic_tile ? kInTilesKey : kFirstKey;
}

}  // namespace padsched
