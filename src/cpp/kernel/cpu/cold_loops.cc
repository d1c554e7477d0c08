#include "kernel/cpu/cold_loops.h"

#include "tir/scratch.h"
#include "tir/walk.h"

namespace padsched {

tir::Stmt KeepScalar(const tir::Stmt& code) {
  const auto mark = [](const tir::Node& node) -> tir::Node {
    const auto loop = node.As<tir::For>();
    if (!loop || !tir::LoopsUnder(loop->body()).empty()) return node;
    const tir::Var var = loop->var();
    const tir::Scratch counter = tir::Scratch::OnStack("counter", var.dtype());
    const auto add = [&var](const tir::Expr& a, const tir::Expr& b) {
      return tir::Binary::Make(tir::Kind::kAdd, tir::Cast(var.dtype(), a),
                               tir::Cast(var.dtype(), b));
    };
    const tir::Expr next =
        tir::Binary::Make(tir::Kind::kMin, add(var, tir::IntConstant(var.dtype(), 1)),
                          add(loop->min(), loop->extent()));
    const tir::Stmt body =
        tir::Seq::Make({tir::Bind::Make(var, counter.Read()), loop->body(), counter.Write(next)});
    return tir::Seq::Make({counter.declaration(),
                           counter.Write(tir::Cast(var.dtype(), loop->min())),
                           loop->WithVar(var.Fresh()).WithBody(body)});
  };
  return tir::RewriteUpwards(code, mark).To<tir::Stmt>();
}

}  // namespace padsched
