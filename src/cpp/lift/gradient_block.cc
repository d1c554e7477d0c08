#include "lift/gradient_block.h"

#include "tir/walk.h"

namespace padsched {
namespace {

// The gradient in the perfect nest that is the wrapper's body.
std::optional<tir::Block> Wrapped(const tir::Block& wrapper) {
  tir::Stmt body = wrapper.body();
  while (const auto loop = body.As<tir::For>()) body = loop->body();
  const auto realize = body.As<tir::Realize>();
  if (!realize || !wrapper.iterators().empty() || !wrapper.allocations().empty() ||
      !wrapper.matches().empty() || !realize->block().annotations().Has(kGradientKey) ||
      realize->block().name() != wrapper.name() + "_element") {
    return std::nullopt;
  }
  return realize->block();
}

}  // namespace

tir::Function UnwrapGradients(const tir::Function& function) {
  const tir::Stmt top = function.body();
  const std::function<tir::Node(const tir::Node&)> visit = [&](const tir::Node& node) -> tir::Node {
    if (tir::IsExpr(node)) return node;
    const auto realize = node.As<tir::Realize>();
    const auto inner = realize ? Wrapped(realize->block()) : std::nullopt;
    if (!realize || !inner || !realize->predicate().IsTrue()) return tir::Rebuild(node, visit);
    const tir::Block wrapper = realize->block();
    tir::Stmt nest = tir::Replace(wrapper.body(), {{inner->id(), inner->WithName(wrapper.name())}});
    // With no other block in the function, TE has made the wrapper its root.
    if (node.SameAs(top)) return realize->WithBlock(wrapper.WithName("root").WithBody(nest));
    return nest;
  };
  const auto body = visit(top).To<tir::Stmt>();
  return body.SameAs(top) ? function : function.WithBody(body);
}

}  // namespace padsched
