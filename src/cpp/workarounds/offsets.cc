#include "workarounds/offsets.h"

#include <algorithm>
#include <set>

#include "core/simplify.h"
#include "lift/refusal.h"
#include "lift/translator.h"
#include "tir/walk.h"

namespace padsched {
namespace {

bool AreNarrow(const std::vector<tir::Expr>& values) {
  return std::all_of(values.begin(), values.end(),
                     [](const tir::Expr& value) { return value.dtype().bits() < 64; });
}

bool OffsetsMayOverflow(const tir::Buffer& buffer) {
  const std::vector<tir::Expr> shape = buffer.shape();
  return shape.size() > 1 && !buffer.HasFixedShape() && AreNarrow(shape);
}

// TVM multiplies the first index up by the sizes, so its type carries through.
template <typename Access>
tir::Node Widened(const Access& access, const tir::Function& function) {
  if (!OffsetsMayOverflow(access.buffer()) || !tir::Contains(function.params(), access.buffer()))
    return access;
  std::vector<tir::Expr> indices = access.indices();
  const size_t count = access.buffer().strides().empty() ? 1 : indices.size();
  for (size_t i = 0; i < count; ++i)
    indices[i] = tir::Cast(tir::kInt64.WithLanes(indices[i].dtype().lanes()), indices[i]);
  return access.WithIndices(indices);
}

// A kernel is a block at the top of its function, and keeps its buffers whole.
tir::Stmt WithWideAllocations(const tir::Realize& root) {
  tir::Replacements wide;
  for (const tir::Stmt& statement : tir::StatementsOf(root.block().body())) {
    for (const tir::Buffer& buffer : root.block().allocations()) {
      if (!tir::Realize::Matches(statement) || !OffsetsMayOverflow(buffer) ||
          !tir::Mentions(statement, buffer))
        continue;
      std::vector<tir::Expr> shape = buffer.shape();
      for (tir::Expr& size : shape) size = tir::Cast(tir::kInt64, size);
      if (buffer.IsDense()) wide.emplace(buffer.id(), buffer.Reshaped(buffer.name(), shape));
    }
  }
  return tir::Replace<tir::Stmt>(root, wide);
}

}  // namespace

tir::Function WithWideOffsets(const tir::Function& function) {
  const auto widen = [&function](const tir::Node& node) {
    if (const auto load = node.As<tir::Load>()) return Widened(*load, function);
    const auto store = node.As<tir::Store>();
    return store ? Widened(*store, function) : node;
  };
  const tir::Stmt body = WithWideAllocations(function.body().To<tir::Realize>());
  return function.WithBody(tir::RewriteUpwards(body, widen).To<tir::Stmt>());
}

std::vector<tir::Stmt> OverflowChecks(const tir::Function& function) {
  Translator translator;
  const auto sizes = translator.TypicalValues(function);
  std::vector<tir::Stmt> checks;
  std::set<core::Expr, core::StructuralOrder> checked;
  const auto check = [&](const std::vector<tir::Expr>& factors, const std::string& what) {
    core::Expr count = 1;
    for (const tir::Expr& factor : factors) count = count * translator.Lift(factor).value_or(1);
    const std::set<core::SymbolId> used = count.Symbols();
    const auto is_size = [&sizes](core::SymbolId id) { return sizes.count(id) != 0; };
    if (used.empty() || !std::all_of(used.begin(), used.end(), is_size) ||
        core::MayDivideByZero(count, core::Facts()) || !checked.insert(count).second)
      return;
    checks.push_back(tir::AssertValue(
        tir::Binary::Make(tir::Kind::kLessEqual, tir::Opaque(translator.Emit(count, tir::kInt64)),
                          INT32_MAX),
        what + " has 2^31 elements or more, too many for int32 sizes: declare the sizes as int64"));
  };
  const auto check_buffer = [&check](const tir::Buffer& buffer) {
    if (OffsetsMayOverflow(buffer)) check(buffer.shape(), Quoted(buffer.name()));
  };
  tir::Walk(function.body(), [&](const tir::Node& node) {
    if (const auto load = node.As<tir::Load>(); load && AreNarrow(load->indices()))
      check_buffer(load->buffer());
    if (const auto store = node.As<tir::Store>(); store && AreNarrow(store->indices()))
      check_buffer(store->buffer());
    if (const auto block = node.As<tir::Block>()) {
      for (const tir::Buffer& buffer : block->allocations()) check_buffer(buffer);
    }
    if (const auto loop = node.As<tir::For>();
        loop && AreNarrow({loop->extent()}) && loop->extent().kind() == tir::Kind::kMul)
      check({loop->extent()}, "the loop " + Quoted(loop->var().name()));
    return true;
  });
  return checks;
}

}  // namespace padsched
