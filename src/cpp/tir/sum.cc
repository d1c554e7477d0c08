#include "tir/sum.h"

namespace padsched::tir {
namespace {

using detail::CallGlobal;

// The counter is bound to a call of this, with the count and the start for arguments.
constexpr const char* kMarker = "padsched.sum_over";
constexpr const char* kCallee = "tirx.call_pure_extern";

Expr Argument(const Expr& call, size_t position) {
  return detail::ListField<Expr>(call, "args").at(position);
}

}  // namespace

bool Sum::Matches(const Node& node) {
  const auto call = Let::Matches(node) ? node.To<Let>().value().As<Call>() : std::nullopt;
  return call && call->callee() == kCallee &&
         detail::ReadField(Argument(*call, 0), "value").try_cast<std::string>() == kMarker;
}

Sum Sum::Make(const Var& counter, const Expr& count, const Expr& start, const Expr& term) {
  const std::vector<Expr> arguments{detail::Make<Expr>("ir.StringImm", std::string(kMarker)), count,
                                    start};
  const auto marker = detail::Make<Expr>("ir.Call", detail::Field<Node>(counter, "ty"),
                                         CallGlobal("ir.GetOp", std::string(kCallee)), arguments,
                                         nullptr, std::vector<Node>{});
  return detail::Make<Sum>("prim.Let", counter, marker, term);
}

Expr Sum::count() const { return Argument(value(), 1); }

Expr Sum::start() const { return Argument(value(), 2); }

Stmt Allocate(const Buffer& buffer) {
  return detail::Make<Stmt>("tirx.AllocBuffer", buffer, Annotations::Empty());
}

}  // namespace padsched::tir
