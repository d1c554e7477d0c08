#include "tir/scratch.h"

#include <utility>

#include "tir/walk.h"

namespace padsched::tir {
namespace {

Expr Number(int64_t value) { return IntConstant(DataType::Int(32), value); }

Stmt DeclareOnStack(const Buffer& buffer, int bits) {
  // TVM's C garbles a declaration that allocates.
  const auto [pointer, memory] =
      StackSlots(buffer.name() + "_memory", "shape", DataType::Int(64), (bits + 63) / 64);
  return Seq::Make(
      {Bind::Make(pointer, memory), detail::Make<Stmt>("tirx.DeclBuffer", buffer, pointer)});
}

}  // namespace

Stmt Allocate(const Buffer& buffer) {
  return detail::Make<Stmt>("tirx.AllocBuffer", buffer, Annotations::Empty());
}

Scratch::Scratch(Buffer buffer, Stmt declaration, int lanes)
    : buffer_(std::move(buffer)),
      declaration_(std::move(declaration)),
      index_(lanes == 1 ? Number(0) : Ramp(Number(0), lanes)) {}

Scratch Scratch::Local(const std::string& name, DataType dtype) {
  const Buffer buffer = Buffer::Local(name, dtype, 1);
  return {buffer, Allocate(buffer)};
}

Scratch Scratch::OnStack(const std::string& name, DataType dtype) {
  const Buffer buffer = Buffer::Global(name, dtype.WithLanes(1), dtype.lanes());
  return {buffer, DeclareOnStack(buffer, dtype.bits() * dtype.lanes()), dtype.lanes()};
}

HiddenIntegers::HiddenIntegers(const std::string& name)
    : slots_(Buffer::Global(name, DataType::Int(64), 1)) {}

Stmt HiddenIntegers::Define(const Var& var, const Expr& value) {
  const Expr slot = Number(count_++);
  return Seq::Make({Store::Make(slots_, {slot}, Cast(DataType::Int(64), value)),
                    Bind::Make(var, Cast(var.dtype(), Load::Make(slots_, {slot})))});
}

Stmt HiddenIntegers::Declare(const Stmt& code) const {
  if (count_ == 0) return code;
  const Buffer all = Buffer::Global(slots_.name(), DataType::Int(64), count_);
  return Seq::Make({DeclareOnStack(all, 64 * count_), Replace(code, {{slots_.id(), all}})});
}

}  // namespace padsched::tir
