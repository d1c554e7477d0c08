#include "kernel/cpu/loop_writer.h"

namespace padsched {

tir::Expr LoopWriter::operator()(const core::Expr& value) const {
  return translator_->Emit(value, tir::kInt64, true);
}

std::vector<tir::Expr> LoopWriter::operator()(const std::vector<core::Expr>& values) const {
  std::vector<tir::Expr> emitted;
  for (const core::Expr& value : values) emitted.push_back((*this)(value));
  return emitted;
}

tir::Expr LoopWriter::Lanes(const core::Expr& first, int lanes) const {
  return lanes == 1 ? (*this)(first) : tir::Ramp((*this)(first), lanes);
}

core::Iterator LoopWriter::Counter(const std::string& name, const core::Expr& extent) const {
  return {translator_->SymbolOf(tir::Var::Make(name, tir::kInt64)), {0, extent}};
}

core::Expr LoopWriter::Name(const std::string& name, const core::Expr& value,
                            std::vector<tir::Stmt>& statements) const {
  if (value.AsConstant()) return value;
  const tir::Var var = tir::Var::Make(name, tir::kInt64);
  statements.push_back(tir::Bind::Make(var, (*this)(value)));
  return core::Expr::Symbol(translator_->SymbolOf(var));
}

tir::Stmt LoopWriter::Loops(const std::vector<core::Iterator>& counters, tir::Stmt body,
                            tir::LoopKind kind) const {
  for (auto counter = counters.rbegin(); counter != counters.rend(); ++counter) {
    body = tir::For::Make(translator_->VarOf(counter->symbol), (*this)(0),
                          (*this)(counter->range.end), kind, body);
  }
  return body;
}

core::Expr FlatIndex(const std::vector<core::Iterator>& counters) {
  core::Expr index = 0;
  for (const core::Iterator& counter : counters)
    index = index * counter.range.end + counter.Value();
  return index;
}

int64_t CountOf(const std::vector<core::Iterator>& counters) {
  core::Expr count = 1;
  for (const core::Iterator& counter : counters) count = count * counter.range.end;
  return count.constant();
}

}  // namespace padsched
