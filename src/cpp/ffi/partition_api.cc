// The global functions of partition/, and the passes that the public header declares.
#include <padsched/padsched.h>

#include "ffi/boundary.h"
#include "partition/partition.h"
#include "tir/needs.h"
#include "tir/pass.h"
#include "transform/alignment.h"
#include "transform/branchless.h"

namespace padsched {
namespace {

// A stored format. Once cut, an edge looks like any other loop, and its directives are spent.
constexpr const char* kIsCutKey = "padsched.is_cut";

std::tuple<tir::Function, std::vector<NestReport>> CutOnce(const tir::Function& function,
                                                           int vector_bits) {
  if (tir::HasAttribute(function, kIsCutKey)) return {function, {}};
  constexpr int kFloatBits = 32;
  std::vector<NestReport> reports;
  const tir::Function cut = ReportingRefusals("", [&] {
    return PartitionLoops(function, {std::max(vector_bits / kFloatBits, 1)}, reports);
  });
  return {cut.SameAs(function) ? function : tir::WithFlag(cut, kIsCutKey), reports};
}

// LLVM may vectorize a rewritten loop, where the one as written took any pointer.
tir::Function TakingAnyPointer(const tir::Function& written, const tir::Function& rewritten) {
  return rewritten.SameAs(written) ? written : WithUnalignedArguments(rewritten);
}

tir::Function CutUntuned(const tir::Function& function) {
  if (IsTuned(function) && !tir::HasAttribute(function, kIsCutKey)) {
    throw tir::TvmError("ScheduleError",
                        "cannot partition a function that holds the tuner's choices from C++. Run "
                        "Python's `padsched.transform.PartitionLoops`, which builds their kernels.",
                        "");
  }
  const int vector_bits = tir::Target::Of(function).VectorBits();
  return TakingAnyPointer(function, std::get<tir::Function>(CutOnce(function, vector_bits)));
}

}  // namespace

tvm::ffi::ObjectRef transform::PartitionLoops() {
  return tir::MakePass("padsched.PartitionLoops", CutUntuned).object();
}

tvm::ffi::ObjectRef transform::BranchlessPadding() {
  const auto rewrite = [](const tir::Function& function) {
    return TakingAnyPointer(function, MakeBranchless(function));
  };
  return tir::MakePass("padsched.BranchlessPadding", rewrite).object();
}

TVM_FFI_STATIC_INIT_BLOCK() {
  Functions()
      .def("padsched.partition_loops", CutOnce)
      .def("padsched.branchless_padding_pass", transform::BranchlessPadding)
      .def("padsched.vector_bits", [](const tir::Target& target) { return target.VectorBits(); })
      .def("padsched.tvm_needs", [] { return std::string(tir::TvmNeeds()); })
      .def("padsched.missing_from_tvm",
           [](const std::string& needs) {
             std::vector<std::string> lines;
             for (const auto& [kind, names] : tir::MissingFromTvm(needs)) {
               std::string line = kind + ":";
               for (const std::string& name : names) line.append(" ").append(name);
               lines.push_back(line);
             }
             return lines;
           })
      .def("padsched.check_triple", tir::CheckTriple);
}

}  // namespace padsched
