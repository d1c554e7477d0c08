#include "tir/scratch.h"

#include <utility>

namespace padsched::tir {
namespace {

Expr Number(int64_t value) { return IntConstant(DataType::Int(32), value); }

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
  const int words = ((dtype.bits() * dtype.lanes()) + 63) / 64;
  // TVM's C garbles a declaration that allocates.
  const auto [pointer, memory] = StackSlots(name + "_memory", "shape", DataType::Int(64), words);
  const auto view = detail::Make<Stmt>("tirx.DeclBuffer", buffer, pointer);
  return {buffer, Seq::Make({Bind::Make(pointer, memory), view}), dtype.lanes()};
}

}  // namespace padsched::tir
