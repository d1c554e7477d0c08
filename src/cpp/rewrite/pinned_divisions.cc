#include "rewrite/pinned_divisions.h"

#include "tir/walk.h"

namespace padsched::rewrite {
namespace {

using tir::Kind;

// Block regions are never evaluated, and TVM's analyses read them.
tir::Node Pin(const tir::Node& node) {
  if (const auto block = node.As<tir::Block>())
    return block->WithBody(Pin(block->body()).To<tir::Stmt>());
  if (!tir::IsExpr(node))
    return tir::Rebuild(node, [](const tir::Node& child) { return Pin(child); });
  return tir::RewriteUpwards(node, [](const tir::Node& part) -> tir::Node {
    if (part.kind() < Kind::kDiv || part.kind() > Kind::kFloorMod) return part;
    const auto division = part.To<tir::Binary>();
    // What loads is never hoisted in the first place.
    if (!division.dtype().IsIndex() || division.b().AsInt() ||
        !tir::Collect<tir::Load>(part).empty())
      return part;
    return tir::Binary::Make(part.kind(), division.a(), tir::Reinterpret(division.b()));
  });
}

}  // namespace

tir::Stmt PinDivisions(const tir::Stmt& code) { return Pin(code).To<tir::Stmt>(); }

}  // namespace padsched::rewrite
