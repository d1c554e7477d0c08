#include "tir/trace.h"

#include <algorithm>

namespace padsched::tir {
namespace {

using detail::CallGlobal;
using detail::ReadField;
using List = ffi::Array<ffi::Any>;

std::string KindOf(const Node& instruction) {
  return ReadField(detail::Field<Node>(instruction, "kind"), "name").cast<std::string>();
}

int64_t Integer(const ffi::Any& value) {
  if (const auto object = value.as<ffi::ObjectRef>()) {
    if (const auto constant = Expr(*object).AsInt()) return *constant;
  }
  return value.cast<int64_t>();
}

std::vector<int64_t> Integers(const ffi::Any& list) {
  std::vector<int64_t> integers;
  if (list == nullptr) return integers;
  for (const ffi::Any& item : list.cast<List>()) integers.push_back(Integer(item));
  return integers;
}

bool HasNull(const ffi::Any& value) {
  const auto list = value.as<List>();
  return list ? std::any_of(list->begin(), list->end(), HasNull) : value == nullptr;
}

[[noreturn]] void Reject(const std::string& part, const std::string& kind,
                         const std::string& fault) {
  throw TvmError("ValueError", part + " of a `" + kind + "` instruction is " + fault, "");
}

// TVM reads through a missing operand. Only a factor or a layout's pad value may be left out.
void CheckOperands(const Node& instruction, const std::string& kind) {
  constexpr int64_t kPadValue = 2;
  auto inputs = ReadField(instruction, "inputs").cast<List>();
  auto attributes = ReadField(instruction, "attrs").cast<List>();
  if ((kind == "Split" || kind == "LoopPartition") && !inputs.empty()) inputs.resize(1);
  if (kind == "TransformLayout" && attributes.size() > kPadValue) attributes.Set(kPadValue, 0);
  if (HasNull(inputs) || HasNull(attributes)) Reject("an input or attribute", kind, "null");
}

// TVM divides by each of these numbers. -1 stands for no limit, or for an unknown extent.
void CheckTiling(const std::string& kind, const std::vector<int64_t>& attributes,
                 std::vector<int64_t> factors) {
  if (attributes.size() < 2) Reject("an attribute", kind, "missing");
  const int64_t count = attributes.front();
  factors.push_back(attributes.back());
  const auto is_bad = [](int64_t factor) { return factor < 1 && factor != -1; };
  if (count < 1 || std::any_of(factors.begin(), factors.end(), is_bad))
    Reject("a count or factor", kind, "not positive");
  if (kind == "SamplePartitionedTile" &&
      (attributes.back() < 1 || attributes[1] < 1 || attributes[1] >= count))
    Reject("the partition", kind, "out of range");
}

}  // namespace

Trace Trace::Copy() const {
  return detail::FromAny<Trace>(
      CallGlobal("s_tir.schedule.Trace", ReadField(*this, "insts"), ReadField(*this, "decisions")));
}

void Trace::Check() const {
  for (const Node& instruction : detail::ListField<Node>(*this, "insts")) {
    const std::string kind = KindOf(instruction);
    CheckOperands(instruction, kind);
    if (kind != "SamplePerfectTile" && kind != "SamplePartitionedTile") continue;
    CheckTiling(kind, Integers(ReadField(instruction, "attrs")),
                Integers(CallGlobal("s_tir.schedule.TraceGetDecision", *this, instruction)));
  }
}

void Trace::ApplyTo(const Schedule& schedule, const std::set<std::string>& keys,
                    const std::function<void(const Handle&, const std::string&, int64_t)>&
                        before_annotating) const {
  // The hook for sampling decisions is the only one that TVM calls at each instruction.
  const auto decide = [&](const ffi::ObjectRef& instruction, const List& inputs,
                          const List& attributes, ffi::Any decision) {
    if (KindOf(Node(instruction)) != "Annotate") return decision;
    const std::string key = attributes[0].try_cast<std::string>().value_or("");
    if (keys.count(key) != 0)
      before_annotating(detail::FromAny<Handle>(inputs[0]), key, Integer(inputs[1]));
    return decision;
  };
  CallGlobal("s_tir.schedule.TraceApplyToSchedule", *this, schedule, false,
             ffi::Function::FromTyped(decide));
}

}  // namespace padsched::tir
