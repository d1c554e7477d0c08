#include "kernel/cpu/parallel_band.h"

#include "lift/refusal.h"
#include "tir/walk.h"

namespace padsched {
namespace {

constexpr tir::DataType kTaskType = tir::DataType::Int(64);

core::Expr ExtentOf(const tir::For& loop, Translator& translator) {
  const auto extent = translator.Lift(loop.extent());
  if (!extent)
    throw Refusal("the extent of loop " + Quoted(loop.var().name()) +
                  " is not plain index arithmetic");
  return *extent;
}

bool IsParallel(const tir::Node& node) {
  return node.kind() == tir::Kind::kFor &&
         node.To<tir::For>().loop_kind() == tir::LoopKind::kParallel;
}

// Replaces each parallel loop by its body, with the variable set to the coordinate of its depth.
tir::Node Dissolve(const tir::Node& node, const std::vector<core::Expr>& coordinates, size_t depth,
                   Translator& translator) {
  if (tir::IsExpr(node) || depth == coordinates.size()) return node;
  if (!IsParallel(node)) {
    return tir::Rebuild(node, [&](const tir::Node& child) {
      return Dissolve(child, coordinates, depth, translator);
    });
  }
  const auto loop = node.To<tir::For>();
  const tir::Stmt bind =
      tir::Bind::Make(loop.var(), translator.Emit(coordinates[depth], loop.var().dtype()));
  return tir::Seq::Make(
      {bind, Dissolve(loop.body(), coordinates, depth + 1, translator).To<tir::Stmt>()});
}

}  // namespace

std::vector<tir::For> MarkParallelBand(std::vector<tir::For> loops, size_t depth, int64_t chunk,
                                       Translator& translator) {
  for (size_t i = 0; i < depth; ++i) loops[i] = loops[i].WithKind(tir::LoopKind::kParallel);
  if (chunk == 0) return loops;
  const tir::For chunked = loops[depth];
  const tir::DataType dtype = chunked.var().dtype();
  const tir::Var var = tir::Var::Make(chunked.var().name() + "_chunk", dtype);
  const core::Expr total = ExtentOf(chunked, translator);
  const core::Expr begin = core::Expr::Symbol(translator.SymbolOf(var)) * chunk;
  loops[depth] = chunked.WithRange(translator.Emit(begin, dtype),
                                   translator.Emit(core::Min(total - begin, chunk), dtype));
  loops.insert(loops.begin() + static_cast<std::ptrdiff_t>(depth),
               tir::For::Make(var, tir::IntConstant(dtype, 0),
                              translator.Emit(core::FloorDiv(total - 1, chunk) + 1, dtype),
                              tir::LoopKind::kParallel, tir::NoOp()));
  return loops;
}

tir::Stmt FuseParallelBand(const tir::Stmt& code, Translator& translator) {
  std::vector<core::Expr> extents;
  for (tir::Stmt inner = code;;) {
    const std::vector<tir::For> loops = tir::LoopsUnder(inner);
    if (loops.empty() || !IsParallel(loops[0])) break;
    extents.push_back(ExtentOf(loops[0], translator));
    inner = loops[0].body();
  }
  if (extents.empty()) return code;
  const tir::Var task = tir::Var::Make("task", kTaskType);
  std::vector<core::Expr> coordinates(extents.size());
  core::Expr rest = core::Expr::Symbol(translator.SymbolOf(task));
  core::Expr count = 1;
  for (size_t depth = extents.size(); depth-- > 0;) {
    coordinates[depth] = depth == 0 ? rest : core::FloorMod(rest, extents[depth]);
    rest = core::FloorDiv(rest, extents[depth]);
    count = count * extents[depth];
  }
  return tir::For::Make(task, tir::IntConstant(kTaskType, 0), translator.Emit(count, kTaskType),
                        tir::LoopKind::kParallel,
                        Dissolve(code, coordinates, 0, translator).To<tir::Stmt>());
}

}  // namespace padsched
