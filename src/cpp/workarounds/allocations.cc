#include "workarounds/allocations.h"

#include <algorithm>
#include <limits>

#include "core/checked.h"
#include "lift/refusal.h"
#include "lift/translator.h"
#include "tir/schedule.h"
#include "tir/scratch.h"
#include "tir/walk.h"

namespace padsched {
namespace {

// TVM gives an axis that it cannot bound the largest int32, and its arithmetic then overflows. A
// size that divides by a symbol gets into each index, where TVM drops the divisor's guard in one
// loop and then hoists the division out of it.
bool HasUnsafeSize(const tir::Function& planned) {
  if (!BuffersOfUndefinedSize(planned).empty()) return true;
  const auto is_unsafe = [](const tir::Expr& size) {
    const std::vector<tir::Binary> parts = tir::Collect<tir::Binary>(size);
    return size.AsInt() == std::numeric_limits<int32_t>::max() ||
           std::any_of(parts.begin(), parts.end(), [](const tir::Binary& part) {
             return tir::IsDivision(part.kind()) && !part.b().AsInt();
           });
  };
  for (const tir::Block& block : tir::Collect<tir::Block>(planned.body())) {
    for (const tir::Buffer& buffer : block.allocations()) {
      const std::vector<tir::Expr> shape = buffer.shape();
      if (std::any_of(shape.begin(), shape.end(), is_unsafe)) return true;
    }
  }
  return false;
}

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

std::set<std::string> BuffersOfUndefinedSize(const tir::Function& planned) {
  std::set<std::string> names;
  for (const tir::Block& block : tir::Collect<tir::Block>(planned.body())) {
    for (const tir::Buffer& buffer : block.allocations()) {
      if (buffer.HasFixedShape()) continue;
      for (const tir::For& loop : tir::Collect<tir::For>(block.body())) {
        for (const tir::Expr& size : buffer.shape()) {
          if (tir::Mentions(size, loop.var())) names.insert(buffer.name());
        }
      }
    }
  }
  return names;
}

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

std::optional<int64_t> StaticSharedBytes(const tir::Function& function) {
  const std::vector<tir::Buffer> all = tir::Collect<tir::Buffer>(function.body());
  if (std::none_of(all.begin(), all.end(), std::mem_fn(&tir::Buffer::IsSharedByThreads))) return 0;
  const auto root = TryToPlan(function).value_or(function).body().To<tir::Realize>();
  int64_t most = 0;
  for (const tir::Stmt& nest : tir::StatementsOf(root.block().body())) {
    int64_t total = 0;
    for (const tir::Buffer& buffer : tir::Collect<tir::Buffer>(nest)) {
      if (!buffer.IsSharedByThreads()) continue;
      if (!buffer.HasFixedShape()) return std::nullopt;
      int64_t bits = int64_t{buffer.element_type().bits()} * buffer.element_type().lanes();
      for (const tir::Expr& size : buffer.shape())
        bits = core::CheckedMul(bits, size.AsInt().value_or(0));
      total += buffer.IsSizedAtLaunch() ? 0 : bits / 8;
    }
    most = std::max(most, total);
  }
  return most;
}

bool CanPlanBuffers(const tir::Function& function) { return TryToPlan(function).has_value(); }

bool HasSafeSizes(const tir::Function& function) {
  const auto planned = TryToPlan(function);
  return planned && !HasUnsafeSize(*planned);
}

bool GrowsBuffer(const tir::Function& before, const tir::Function& after) {
  const auto planned = Allocates(before) ? TryToPlan(before) : std::nullopt;
  if (!planned) return false;
  const auto replanned = TryToPlan(after);
  return !replanned || FindGrownBuffer(*planned, *replanned);
}

bool HidesSymbolicExtent(const tir::Function& function) {
  const std::vector<tir::Var> own = tir::DefinitionsUnder(function.body());
  for (const tir::Load& load : tir::Collect<tir::Load>(function.body())) {
    if (load.buffer().HasFixedShape() || !tir::Contains(own, load.buffer())) continue;
    const std::vector<tir::Expr> parts = tir::Collect<tir::Expr>(load);
    if (std::any_of(parts.begin(), parts.end(), tir::IsOpaque)) return true;
  }
  return false;
}

tir::Stmt KeepWhole(const tir::Buffer& buffer, const std::optional<tir::Var>& loop) {
  if (buffer.element_type().lanes() != 1) return tir::NoOp();
  // TVM leaves a buffer whole if an index depends on data, and then drops the unused load.
  const tir::DataType dtype = tir::DataType::Int(32);
  std::vector<tir::Expr> indices(buffer.shape().size(),
                                 loop ? tir::Expr(*loop) : tir::IntConstant(dtype, 0));
  indices.assign(indices.size(), tir::Cast(dtype, tir::Load::Make(buffer, indices)));
  return tir::Evaluate(tir::Load::Make(buffer, indices));
}

tir::Stmt WithOwnBuffers(const std::vector<tir::Buffer>& buffers, const tir::Stmt& code) {
  std::vector<tir::Stmt> allocations;
  std::vector<tir::Stmt> inside;
  for (const tir::Buffer& buffer : buffers) {
    allocations.push_back(tir::Allocate(buffer));
    inside.push_back(KeepWhole(buffer));
  }
  inside.push_back(code);
  allocations.push_back(tir::ExternScope(tir::Seq::Make(inside)));
  return tir::Seq::Make(allocations);
}

tir::Function WithWholeSymbolicBuffers(const tir::Function& function) {
  const std::vector<tir::Var> own = tir::DefinitionsUnder(function.body());
  // Beside a store, so that the buffer is still allocated where it was.
  const auto pin = [&own](const tir::Node& node) -> tir::Node {
    const auto store = node.As<tir::Store>();
    if (!store || store->buffer().HasFixedShape() || !tir::Contains(own, store->buffer()))
      return node;
    return tir::Seq::Make({KeepWhole(store->buffer()), *store});
  };
  return function.WithBody(tir::RewriteUpwards(function.body(), pin).To<tir::Stmt>());
}

std::optional<tir::Function> KeepAllocationSizes(const tir::Function& planned,
                                                 const tir::Function& cut) {
  if (!Allocates(planned)) return cut;
  if (HasUnsafeSize(planned)) return std::nullopt;
  const auto replanned = TryToPlan(cut);
  if (replanned && !HasUnsafeSize(*replanned) && !FindGrownBuffer(planned, *replanned)) return cut;
  const auto pin = [](const tir::Node& node) -> tir::Node {
    const auto block = node.As<tir::Block>();
    if (!block) return node;
    std::vector<tir::Stmt> body;
    for (const tir::Buffer& buffer : block->allocations()) body.push_back(KeepWhole(buffer));
    body.push_back(block->body());
    return block->WithBody(tir::Seq::Make(body));
  };
  const tir::Function pinned = cut.WithBody(tir::RewriteUpwards(cut.body(), pin).To<tir::Stmt>());
  return replanned || TryToPlan(pinned) ? std::optional(pinned) : std::nullopt;
}

}  // namespace padsched
