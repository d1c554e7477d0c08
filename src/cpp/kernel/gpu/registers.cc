#include "kernel/gpu/registers.h"

#include <algorithm>
#include <unordered_map>

#include "tir/walk.h"
#include "workarounds/allocations.h"

namespace padsched {

tir::Buffer LocalArrays::Array(const std::string& name, tir::DataType dtype, int64_t size) {
  return arrays_.emplace_back(tir::Buffer::Local(name, dtype, size));
}

tir::Buffer LocalArrays::SharedArray(const std::string& name, tir::DataType dtype, int64_t size) {
  return arrays_.emplace_back(tir::Buffer::Shared(name, dtype, size));
}

tir::Var LocalArrays::Register(tir::DataType dtype) {
  return registers_.emplace_back(tir::Var::Make("register", dtype));
}

// TVM's passes take their time over each access of an array, and none over a variable. But they
// would take an integer in one for an index, which does not wrap around.
tir::Expr LocalArrays::Name(const tir::Expr& value, std::vector<tir::Stmt>& statements) {
  if (!value.dtype().RoundsEachOperation()) return value;
  if (value.dtype().IsFloat()) {
    tir::Var name = tir::Var::Make("tap", value.dtype());
    statements.push_back(tir::Bind::Make(name, value));
    return name;
  }
  if (const auto load = value.As<tir::Load>(); load && load->indices()[0].AsInt()) return value;
  tir::Load held = tir::Load::Make(Array("loaded", value.dtype(), 1),
                                   {tir::IntConstant(tir::DataType::Int(32), 0)});
  statements.push_back(tir::Store::Make(held.buffer(), held.indices(), value));
  return held;
}

tir::Stmt LocalArrays::Enclose(const tir::Stmt& code, const tir::Var& thread) const {
  std::vector<tir::Buffer> arrays = arrays_;
  tir::Replacements slots;
  for (const auto& [name, dtype] :
       {std::pair("index", tir::DataType::Int(32)), std::pair("offset", tir::DataType::Int(64))}) {
    std::vector<tir::Var> own;
    for (const tir::Var& var : registers_) {
      if (var.dtype() == dtype) own.push_back(var);
    }
    if (own.empty()) continue;
    arrays.push_back(tir::Buffer::Local(name, dtype, static_cast<int64_t>(own.size())));
    int64_t slot = 0;
    for (const tir::Var& var : own)
      slots.emplace(var.id(), tir::Load::Make(arrays.back(),
                                              {tir::IntConstant(tir::DataType::Int(32), slot++)}));
  }
  const std::function<tir::Node(const tir::Node&)> rewrite =
      [&](const tir::Node& node) -> tir::Node {
    if (tir::IsExpr(node)) return tir::ReplaceNodes(node, slots);
    const auto bind = node.As<tir::Bind>();
    if (!bind || slots.count(bind->var().id()) == 0) return tir::Rebuild(node, rewrite);
    const auto slot = slots.at(bind->var().id()).To<tir::Load>();
    return tir::Store::Make(slot.buffer(), slot.indices(), tir::Replace(bind->value(), slots));
  };
  const auto body = rewrite(code).To<tir::Stmt>();
  const std::vector<tir::Buffer> used = tir::Collect<tir::Buffer>(body);
  // Not as the block's own, each of which TVM would move inward at the cost of a long analysis.
  std::vector<tir::Stmt> statements;
  for (const tir::Buffer& array : arrays) {
    if (!tir::Contains(used, array)) continue;
    statements.push_back(tir::Allocate(array));
    if (array.IsSharedByThreads()) statements.push_back(KeepWhole(array, thread));
  }
  statements.push_back(body);
  const tir::Block block =
      tir::Block::Make("", {}, {}, tir::Seq::Make(statements), tir::Annotations::Empty());
  return tir::Realize::Make({}, tir::BoolConstant(true), block);
}

core::Expr Registers::Keep(const core::Expr& value, tir::DataType dtype) {
  const auto symbol = value.AsSymbol();
  if (value.AsConstant() || (symbol && translator_->VarOf(*symbol).dtype().bits() <= dtype.bits()))
    return value;
  if (const auto known = kept_.find(value); known != kept_.end()) return known->second;
  if (const auto passed = host_ != nullptr ? host_->Pass(value) : std::nullopt) return *passed;
  return Store(value, translator_->Emit(value, dtype));
}

core::Expr Registers::Quotient(const core::Expr& value, const core::Expr& divisor,
                               tir::DataType dtype) {
  const core::Expr quotient = core::TruncDiv(value, Keep(divisor, dtype));
  if (divisor.AsConstant() || value == 0 || host_ == nullptr || !host_->Pass(divisor) ||
      kept_.count(quotient) != 0)
    return Keep(quotient, dtype);
  return Store(quotient, host_->Quotient(value, divisor));
}

core::Expr Registers::Store(const core::Expr& key, const tir::Expr& value) {
  const tir::Var var = arrays_->Register(value.dtype());
  statements_.push_back(tir::Bind::Make(var, value));
  return kept_.emplace(key, core::Expr::Symbol(translator_->SymbolOf(var))).first->second;
}

Registers Registers::Branch() const {
  Registers branch = *this;
  branch.statements_.clear();
  return branch;
}

tir::Stmt Registers::Then(const tir::Stmt& rest) const {
  return tir::Seq::Make({tir::Seq::Make(statements_), rest});
}

}  // namespace padsched
