#include "workarounds/kernel_arguments.h"

#include <unordered_map>

#include "tir/walk.h"

namespace padsched {
namespace {

bool CanBePassed(tir::DataType dtype) {
  return dtype.IsBool() || (dtype.bits() >= 32 && !(dtype == tir::DataType::UInt(64)));
}

bool IsLeaf(const tir::Node& node) {
  return node.kind() == tir::Kind::kVar || node.kind() == tir::Kind::kIntImm ||
         node.kind() == tir::Kind::kFloatImm;
}

tir::Node Marked(const tir::Node& node, int mark, bool& is_done) {
  if (is_done) return node;
  // The index of a shuffle must stay a number.
  if (!IsLeaf(node) && !tir::IsOpaque(node))
    return tir::MapChildren(node,
                            [&](const tir::Node& part) { return Marked(part, mark, is_done); });
  const auto leaf = node.To<tir::Expr>();
  const tir::DataType dtype = leaf.dtype();
  if (dtype.IsBool()) {
    const tir::Node number =
        Marked(tir::Opaque(tir::Cast(tir::DataType::Int(32), leaf)), mark, is_done);
    return tir::Binary::Make(tir::Kind::kNotEqual, number.To<tir::Expr>(), 0);
  }
  is_done = dtype.IsInteger() || dtype.IsAnyFloat();
  if (!is_done) return node;
  return tir::Shuffle(
      {leaf, dtype.IsInteger() ? tir::IntConstant(dtype, mark) : tir::FloatConstant(dtype, mark)},
      {0});
}

tir::Node KeptInKernel(const tir::For& kernel, int mark) {
  // What cannot leave it. The nodes are held, so that no other takes an address.
  std::unordered_map<const void*, tir::Node> staying;
  for (const tir::Var& var : tir::DefinitionsUnder(kernel)) staying.emplace(var.id(), var);
  return tir::RewriteUpwards(kernel, [&](const tir::Node& node) {
    const auto expr = node.As<tir::Expr>();
    if (!expr || IsLeaf(node)) return node;
    bool stays = tir::Load::Matches(node) || tir::Call::Matches(node);
    tir::ForEachChild(node, [&](const tir::Node& part) { stays |= staying.count(part.id()) != 0; });
    tir::Node kept = stays || CanBePassed(expr->dtype()) ? node : Marked(node, mark, stays);
    if (stays) staying.emplace(kept.id(), kept);
    return kept;
  });
}

}  // namespace

tir::Stmt WithPassableArguments(const tir::Stmt& code) {
  std::vector<tir::For> kernels;
  tir::Walk(code, [&kernels](const tir::Node& node) {
    const auto loop = node.As<tir::For>();
    if (!loop || loop->thread_tag().empty()) return !tir::IsExpr(node);
    kernels.push_back(*loop);
    return false;
  });
  if (kernels.size() < 2) return code;
  tir::Replacements kept;
  int number = 0;
  for (const tir::For& kernel : kernels)
    kept.emplace(kernel.id(), KeptInKernel(kernel, number++ % INT8_MAX));
  return tir::Replace(code, kept);
}

}  // namespace padsched
