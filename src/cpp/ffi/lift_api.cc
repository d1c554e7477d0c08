// The global functions of lift/.
#include "ffi/boundary.h"
#include "lift/gradient_block.h"
#include "lift/sum_loops.h"
#include "tir/sum.h"

namespace padsched {

TVM_FFI_STATIC_INIT_BLOCK() {
  Functions()
      .def("padsched.make_sum", tir::Sum::Make)
      .def("padsched.expand_sums", ExpandSums)
      .def("padsched.unwrap_gradients", UnwrapGradients);
}

}  // namespace padsched
