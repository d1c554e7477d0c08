#include "transform/tuned_blocks.h"

#include <algorithm>
#include <string_view>

#include "tir/schedule.h"
#include "tir/walk.h"

namespace padsched {
namespace {

// The inverse of TVM's decompose_reduction, which is also where the two suffixes come from.
std::optional<tir::Block> Rejoin(const tir::Block& init, const tir::Block& update) {
  constexpr std::string_view kInit = "_init";
  const std::string name = init.name().substr(0, init.name().rfind(kInit));
  if (init.name() != name + std::string(kInit) || update.name() != name + "_update")
    return std::nullopt;
  const std::vector<tir::IterVar> copies = init.iterators();
  tir::Replacements originals;
  for (const tir::IterVar& iterator : update.iterators()) {
    if (!iterator.IsSpatial()) continue;
    if (originals.size() == copies.size()) return std::nullopt;
    originals.emplace(copies[originals.size()].var().id(), iterator.var());
  }
  if (originals.size() != copies.size()) return std::nullopt;

  tir::AccessRegions regions{{}, update.regions().writes};
  for (const tir::BufferRegion& read : update.regions().reads) {
    const auto is_read = [&read](const tir::BufferRegion& write) {
      return write.buffer().SameAs(read.buffer());
    };
    if (std::none_of(regions.writes.begin(), regions.writes.end(), is_read))
      regions.reads.push_back(read);
  }
  return tir::Block::Make(name, update.iterators(), regions, update.body(), update.annotations())
      .WithInit(tir::Replace(init.body(), originals));
}

tir::Stmt InPlainLoops(const tir::Block& block) {
  std::vector<tir::For> loops;
  std::vector<tir::Expr> vars;
  for (const tir::IterVar& iterator : block.iterators()) {
    const tir::Var var = tir::Var::Make(iterator.var().name() + "_loop", iterator.var().dtype());
    loops.push_back(tir::For::Make(var, iterator.domain().min(), iterator.domain().extent(),
                                   tir::LoopKind::kSerial, tir::NoOp()));
    vars.push_back(var);
  }
  return tir::WrapInLoops(loops, tir::Realize::Make(vars, tir::BoolConstant(true), block));
}

// A block of one element runs where `thread < 1`, and TVM understands only tests of what is bound.
tir::Realize WithFirstThreadBound(const tir::Realize& realize) {
  const auto test = realize.predicate().As<tir::Binary>();
  if (!test || test->kind() != tir::Kind::kLess || test->b().AsInt() != 1) return realize;
  std::vector<tir::IterVar> iterators = realize.block().iterators();
  std::vector<tir::Expr> bindings = realize.bindings();
  const tir::DataType dtype = test->a().dtype();
  iterators.push_back(tir::IterVar::Spatial(
      tir::Var::Make("first", dtype), tir::Range::Make(tir::IntConstant(dtype, 0), test->b())));
  bindings.push_back(test->a());
  return tir::Realize::Make(bindings, *test, realize.block().WithIterators(iterators));
}

// Whether the nest only takes its blocks through their domains, so that any loops would serve.
bool IsReplaceable(const tir::Stmt& nest) {
  bool is_plain = true;
  tir::Walk(nest, [&is_plain](const tir::Node& node) {
    if (tir::IsExpr(node) || tir::Realize::Matches(node)) return false;
    const auto loop = node.As<tir::For>();
    is_plain &= !tir::IsStmt(node) || tir::Seq::Matches(node) || (loop && loop->HasUnitStep());
    return true;
  });
  for (const std::vector<tir::Stmt>& path : tir::BlockPaths(nest)) {
    const auto realize = path.back().To<tir::Realize>();
    std::vector<tir::For> loops;
    for (const tir::Stmt& stmt : path) {
      if (const auto loop = stmt.As<tir::For>()) loops.push_back(*loop);
    }
    for (const tir::For& loop : loops) is_plain &= !tir::Mentions(realize.block(), loop.var());
    is_plain = is_plain && tir::CoversDomainOnce(loops, WithFirstThreadBound(realize));
  }
  return is_plain;
}

std::vector<tir::Block> BlocksUnder(const tir::Stmt& nest) {
  std::vector<tir::Block> blocks;
  for (const std::vector<tir::Stmt>& path : tir::BlockPaths(nest))
    blocks.push_back(path.back().To<tir::Realize>().block());
  return blocks;
}

}  // namespace

std::optional<tir::Function> RestorePlainLoops(const tir::Function& function) {
  const auto root = function.body().As<tir::Realize>();
  if (!root) return std::nullopt;
  const std::vector<tir::Stmt> nests = StatementsOf(root->block().body());
  std::vector<tir::Stmt> restored;
  for (size_t i = 0; i < nests.size(); ++i) {
    const std::vector<tir::Block> blocks = BlocksUnder(nests[i]);
    if (blocks.empty()) {
      restored.push_back(nests[i]);
      continue;
    }
    if (!IsReplaceable(nests[i])) return std::nullopt;
    std::optional<tir::Block> block;
    if (blocks.size() == 2) block = Rejoin(blocks[0], blocks[1]);
    if (blocks.size() == 1) {
      // An `init` that shares no loop with its update is a nest of its own.
      const auto next = i + 1 < nests.size() ? BlocksUnder(nests[i + 1]) : blocks;
      if (next.size() == 1 && i + 1 < nests.size() && IsReplaceable(nests[i + 1]))
        block = Rejoin(blocks[0], next[0]);
      if (block) ++i;
      block = block.value_or(blocks[0]);
    }
    if (!block) return std::nullopt;
    restored.push_back(InPlainLoops(*block));
  }
  return function.WithBody(root->WithBlock(root->block().WithBody(tir::Seq::Make(restored))));
}

}  // namespace padsched
