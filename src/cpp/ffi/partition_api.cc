// The global functions of partition/.
#include "ffi/boundary.h"
#include "partition/partition.h"

namespace padsched {

TVM_FFI_STATIC_INIT_BLOCK() {
  Functions().def("padsched.partition_loops", [](const tir::Function& function, int vector_lanes) {
    return ReportingRefusals("", [&] {
      std::vector<NestReport> reports;
      const tir::Function cut = PartitionLoops(function, {vector_lanes}, reports);
      return std::tuple(cut, reports);
    });
  });
}

}  // namespace padsched
