// The global functions of lift/.
#include "ffi/boundary.h"
#include "lift/gradient_block.h"
#include "lift/sum_loops.h"
#include "tir/sum.h"

namespace padsched {

TVM_FFI_STATIC_INIT_BLOCK() {
  Functions()
      .def("padsched.make_sum",
           [](const tir::Var& counter, const tir::Expr& count, const tir::Expr& start,
              const tir::Expr& term) { return tir::Sum::Make(counter, count, start, term); })
      .def("padsched.expand_sums", [](const tir::Stmt& code) { return ExpandSums(code); })
      .def("padsched.unwrap_gradients", UnwrapGradients)
      .def("padsched.axis_policies",
           [](const tir::Block& block) {
             return ReportingRefusals("", [&] { return AxisPolicies(block); });
           })
      .def("padsched.mark_window_loops", [](const tir::Function& function) {
        return ReportingRefusals("", [&] { return MarkWindowLoops(function); });
      });
}

}  // namespace padsched
