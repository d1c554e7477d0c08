#include "kernel/gpu/registers.h"

#include <algorithm>
#include <unordered_map>

#include "tir/walk.h"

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

tir::Stmt LocalArrays::Enclose(const tir::Stmt& code) const {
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
  const auto is_unused = [&used](const tir::Buffer& array) { return !tir::Contains(used, array); };
  arrays.erase(std::remove_if(arrays.begin(), arrays.end(), is_unused), arrays.end());
  const tir::Block block = tir::Block::Make("", {}, {}, body, tir::Annotations::Empty());
  return tir::Realize::Make({}, tir::BoolConstant(true), block.WithAllocations(arrays));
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
