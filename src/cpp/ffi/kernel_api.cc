// The global functions of kernel/.
#include "ffi/boundary.h"
#include "kernel/cpu/convolution_kernel.h"
#include "kernel/cpu/cpu_kernel.h"
#include "kernel/cpu/strip_kernel.h"
#include "kernel/gpu/gpu_kernel.h"

namespace padsched {

template <>
inline constexpr const char* kTypeKey<KernelRegion> = "padsched.KernelRegion";
template <>
inline constexpr const char* kTypeKey<Kernel> = "padsched.Kernel";
template <>
inline constexpr const char* kTypeKey<RowShape> = "padsched.RowShape";
template <>
inline constexpr const char* kTypeKey<CpuShape> = "padsched.CpuShape";
template <>
inline constexpr const char* kTypeKey<ConvolutionShape> = "padsched.ConvolutionShape";
template <>
inline constexpr const char* kTypeKey<GpuShape> = "padsched.GpuShape";

namespace {

template <typename Shape, Kernel (*kBuild)(const BlockAnalysis&, const KernelRegion&, const Shape&)>
Kernel Build(const tir::Function& function, const tir::Block& block, const KernelRegion& region,
             const Shape& shape) {
  return OnBlock("optimize", function, block,
                 [&](const BlockAnalysis& stage) { return kBuild(stage, region, shape); });
}

std::vector<BlockAnalysis> Analyse(const tir::Function& function,
                                   const std::vector<tir::Block>& blocks, Translator& translator) {
  std::vector<BlockAnalysis> stages;
  for (const tir::Block& block : blocks) stages.emplace_back(SiteOf(function, block), translator);
  return stages;
}

Kernel BuildStrips(const tir::Function& function, const std::vector<tir::Block>& blocks,
                   const std::vector<CpuShape>& shapes) {
  return ReportingRefusals("cannot run the blocks in strips: ", [&] {
    Translator translator;
    return BuildStripKernel(Analyse(function, blocks, translator), shapes);
  });
}

Kernel BuildConvolution(const tir::Function& function, const std::vector<tir::Block>& blocks,
                        size_t position, const ConvolutionShape& shape) {
  return ReportingRefusals("cannot run the blocks as one convolution: ", [&] {
    Translator translator;
    return BuildConvolutionKernel(Analyse(function, blocks, translator), position, shape);
  });
}

tir::Function Install(const tir::Function& function, const std::vector<tir::Block>& blocks,
                      const tir::Stmt& code) {
  std::vector<BlockSite> sites;
  for (const tir::Block& block : blocks) sites.push_back(SiteOf(function, block));
  return InstallKernel(sites, code);
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  Fields<KernelRegion>()
      .def_ro("ranges", &KernelRegion::ranges)
      .def_ro("outer_loops", &KernelRegion::outer_loops);
  Fields<Kernel>().def_ro("code", &Kernel::code).def_ro("nests", &Kernel::nests);
  Fields<RowShape>()
      .def_ro("lanes", &RowShape::lanes)
      .def_ro("rows_per_step", &RowShape::rows_per_step)
      .def_ro("straight_steps", &RowShape::straight_steps)
      .def_ro("wide_pixels", &RowShape::wide_pixels);
  Fields<CpuShape>()
      .def_ro("parallel_loops", &CpuShape::parallel_loops)
      .def_ro("chunk", &CpuShape::chunk)
      .def_ro("row_loop", &CpuShape::row_loop)
      .def_ro("row", &CpuShape::row)
      .def_ro("interleaved", &CpuShape::interleaved);
  Fields<ConvolutionShape>()
      .def_ro("lanes", &ConvolutionShape::lanes)
      .def_ro("tile_filters", &ConvolutionShape::tile_filters)
      .def_ro("tile_rows", &ConvolutionShape::tile_rows)
      .def_ro("tile_vectors", &ConvolutionShape::tile_vectors)
      .def_ro("box_height", &ConvolutionShape::box_height)
      .def_ro("box_width", &ConvolutionShape::box_width)
      .def_ro("shares", &ConvolutionShape::shares)
      .def_ro("filter_tasks", &ConvolutionShape::filter_tasks);
  Fields<GpuShape>()
      .def_ro("threads", &GpuShape::threads)
      .def_ro("vector_bytes", &GpuShape::vector_bytes)
      .def_ro("lanes", &GpuShape::lanes)
      .def_ro("rows", &GpuShape::rows)
      .def_ro("is_stencil", &GpuShape::is_stencil);
  Functions()
      .def("padsched.build_cpu_kernel", Build<CpuShape, BuildCpuKernel>)
      .def("padsched.build_gpu_kernel", Build<GpuShape, BuildGpuKernel>)
      .def("padsched.build_strip_kernel", BuildStrips)
      .def("padsched.build_convolution_kernel", BuildConvolution)
      .def("padsched.install_kernel", Install);
}

}  // namespace padsched
