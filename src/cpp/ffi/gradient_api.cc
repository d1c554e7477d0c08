// The global functions behind `ops.pad_grad`.
#include <tvm/ffi/reflection/registry.h>

#include "ffi/values.h"
#include "lift/gradient_block.h"
#include "lift/sum_loops.h"

namespace padsched::ffi {
namespace {

ObjectRef MakeSum(const ObjectRef& counter, const ObjectRef& count, const ObjectRef& start,
                  const ObjectRef& term) {
  return tir::Sum::Make(tir::Var(counter), tir::Expr(count), tir::Expr(start), tir::Expr(term))
      .object();
}

ObjectRef ExpandSums(const ObjectRef& code) {
  return padsched::ExpandSums(tir::Stmt(code)).object();
}

ObjectRef UnwrapGradients(const ObjectRef& function) {
  return padsched::UnwrapGradients(tir::Function(function)).object();
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  tvm::ffi::reflection::GlobalDef()
      .def("padsched.make_sum", MakeSum)
      .def("padsched.expand_sums", ExpandSums)
      .def("padsched.unwrap_gradients", UnwrapGradients);
}

}  // namespace padsched::ffi
