#include "workarounds/allocations.h"

#include <algorithm>

#include "core/checked.h"
#include "lift/refusal.h"
#include "lift/translator.h"
#include "tir/schedule.h"
#include "tir/walk.h"

namespace padsched {
namespace {

// The elements allocated under each name, with every size set to `size`.
std::map<std::string, int64_t> ElementCounts(const tir::Function& function, int64_t size) {
  Translator translator;
  core::Substitution values;
  for (const auto& [symbol, typical] : translator.TypicalValues(function)) {
    values[symbol] = std::min(typical, size);
  }
  std::map<std::string, int64_t> counts;
  for (const tir::Block& block : tir::Collect<tir::Block>(function.body())) {
    for (const tir::Buffer& buffer : block.allocations()) {
      int64_t count = 1;
      for (const tir::Expr& extent : buffer.shape()) {
        const core::Expr value = core::Substitute(translator.Lift(extent).value_or(1), values);
        count = core::CheckedMul(count, std::max<int64_t>(value.AsConstant().value_or(1), 0));
      }
      counts[buffer.name()] += count;
    }
  }
  return counts;
}

}  // namespace

std::optional<std::string> FindGrownBuffer(const tir::Function& before,
                                           const tir::Function& after) {
  for (const int64_t size : {1000, 37, 8, 3, 1}) {
    std::map<std::string, int64_t> allowed = ElementCounts(before, size);
    for (const auto& [name, count] : ElementCounts(after, size)) {
      if (count <= allowed[name]) continue;
      return "the lowered buffer " + Quoted(name) + " would grow from " +
             std::to_string(allowed[name]) + " to " + std::to_string(count) + " elements";
    }
  }
  return std::nullopt;
}

std::optional<tir::Function> TryToPlan(const tir::Function& function) {
  try {
    return tir::PlanAllocations(function);
  } catch (const tir::TvmError&) {
    return std::nullopt;
  }
}

namespace {

bool Allocates(const tir::Function& function) {
  const std::vector<tir::Block> blocks = tir::Collect<tir::Block>(function.body());
  return std::any_of(blocks.begin(), blocks.end(),
                     [](const tir::Block& block) { return !block.allocations().empty(); });
}

}  // namespace

bool GrowsBuffer(const tir::Function& before, const tir::Function& after) {
  const auto planned = Allocates(before) ? TryToPlan(before) : std::nullopt;
  if (!planned) return false;
  const auto replanned = TryToPlan(after);
  return !replanned || FindGrownBuffer(*planned, *replanned);
}

std::optional<tir::Function> KeepAllocationSizes(const tir::Function& planned,
                                                 const tir::Function& cut) {
  if (!Allocates(planned)) return cut;
  const auto replanned = TryToPlan(cut);
  if (replanned && !FindGrownBuffer(planned, *replanned)) return cut;
  const auto pin = [](const tir::Node& node) -> tir::Node {
    const auto block = node.As<tir::Block>();
    if (!block) return node;
    // TVM leaves a buffer whole if an index depends on data, and then drops the unused load.
    std::vector<tir::Stmt> body;
    for (const tir::Buffer& buffer : block->allocations()) {
      if (buffer.element_type().lanes() != 1) continue;
      const tir::DataType dtype = tir::DataType::Int(32);
      std::vector<tir::Expr> indices(buffer.shape().size(), tir::IntConstant(dtype, 0));
      indices.assign(indices.size(), tir::Cast(dtype, tir::Load::Make(buffer, indices)));
      body.push_back(tir::Evaluate(tir::Load::Make(buffer, indices)));
    }
    body.push_back(block->body());
    return block->WithBody(tir::Seq::Make(body));
  };
  const tir::Function pinned = cut.WithBody(tir::RewriteUpwards(cut.body(), pin).To<tir::Stmt>());
  return replanned || TryToPlan(pinned) ? std::optional(pinned) : std::nullopt;
}

}  // namespace padsched
