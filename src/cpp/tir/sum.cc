#include "tir/sum.h"

namespace padsched::tir {
namespace {

using detail::CallGlobal;

// The counter is bound to a call of this, with the count, the start and the form for arguments.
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

Sum Sum::Make(const Var& counter, const Expr& count, const Expr& start, const Expr& term,
              const SumForm& form) {
  std::vector<Expr> arguments{detail::Make<Expr>("ir.StringImm", std::string(kMarker)), count,
                              start,
                              IntConstant(DataType::Int(32), static_cast<int>(form.operation))};
  for (const bool flag : {form.is_total_first, form.is_window, form.continues})
    arguments.push_back(IntConstant(DataType::Int(32), flag ? 1 : 0));
  const auto marker = detail::Make<Expr>("ir.Call", detail::Field<Node>(counter, "ty"),
                                         CallGlobal("ir.GetOp", std::string(kCallee)), arguments,
                                         nullptr, std::vector<Node>{});
  return detail::Make<Sum>("prim.Let", counter, marker, term);
}

Expr Sum::count() const { return Argument(value(), 1); }

Expr Sum::start() const { return Argument(value(), 2); }

SumForm Sum::form() const {
  const Expr marker = value();
  return {static_cast<Kind>(Argument(marker, 3).AsInt().value_or(0)), Argument(marker, 4).IsTrue(),
          Argument(marker, 5).IsTrue(), Argument(marker, 6).IsTrue()};
}

}  // namespace padsched::tir
