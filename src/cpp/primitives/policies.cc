#include "primitives/policies.h"

#include <algorithm>

#include "lift/directives.h"
#include "lift/refusal.h"
#include "tir/iterator_names.h"

namespace padsched {
namespace {

size_t PositionOf(const PositionOrName& axis, const tir::Block& block) {
  const tir::Names names = tir::IteratorNames(block);
  const auto refusal = [&](const std::string& reason) {
    return Refusal("cannot set a policy on block " + Quoted(block.name()) + ": " + reason +
                   ". Its axes: " + Listed(names));
  };
  if (const auto* position = std::get_if<int64_t>(&axis)) {
    const auto count = static_cast<int64_t>(names.size());
    if (*position < -count || *position >= count)
      throw refusal("axis " + std::to_string(*position) + " is out of range");
    return *position < 0 ? *position + count : *position;
  }
  const auto& given = std::get<std::string>(axis);
  // TE calls the iterator of its axis `h` `v_h`.
  for (const std::string& name : {given, "v_" + given}) {
    const auto count = std::count(names.begin(), names.end(), name);
    if (count == 1) return std::find(names.begin(), names.end(), name) - names.begin();
    if (count > 1) throw refusal("several axes are named " + Quoted(name) + ", so give a position");
  }
  throw refusal("no axis is named " + Quoted(given));
}

// TVM keeps the old value of an annotation that is set twice.
template <typename Value>
void Overwrite(const tir::Schedule& schedule, const tir::Handle& handle,
               const tir::Annotations& present, const std::string& key, const Value& value) {
  if (present.Has(key)) schedule.Unannotate(handle, key);
  schedule.Annotate(handle, key, value);
}

}  // namespace

void SetLoopPolicy(const tir::Schedule& schedule, const tir::Handle& loop, core::Policy policy) {
  const tir::Annotations present = StatementOf(schedule, loop).To<tir::For>().annotations();
  Overwrite(schedule, loop, present, kPolicyKey, static_cast<int64_t>(policy));
}

void SetAxisPolicy(const tir::Schedule& schedule, const HandleOrName& block,
                   const PositionOrName& axis, core::Policy policy) {
  const FoundBlock found = FindBlock(schedule, block);
  const size_t position = PositionOf(axis, found.block);
  std::vector<int64_t> codes;
  for (const core::Policy kept : SurvivingPolicies(found.block))
    codes.push_back(static_cast<int64_t>(kept));
  codes[position] = static_cast<int64_t>(policy);
  const tir::Annotations present = found.block.annotations();
  const tir::Handle handle = HandleOf(schedule, block, found);
  Overwrite(schedule, handle, present, kPolicyKey, codes);
  Overwrite(schedule, handle, present, kAxesKey, tir::IteratorNames(found.block));
}

}  // namespace padsched
