// The global functions of kernel/.
#include "ffi/boundary.h"
#include "kernel/cpu/convolution_kernel.h"
#include "kernel/cpu/cpu_kernel.h"
#include "kernel/cpu/strip_kernel.h"
#include "kernel/gpu/gpu_kernel.h"
#include "kernel/gpu/transpose_tiles.h"
#include "kernel/gpu/window_tiles.h"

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
inline constexpr const char* kTypeKey<GpuLimits> = "padsched.GpuLimits";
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

Kernel BuildWindow(const tir::Function& function, const std::vector<tir::Block>& blocks,
                   size_t position, const GpuShape& shape) {
  return ReportingRefusals("cannot run the blocks through shared memory: ", [&] {
    Translator translator;
    return BuildWindowTiles(Analyse(function, blocks, translator), position, shape);
  });
}

Kernel BuildTranspose(const tir::Function& function, const tir::Block& block,
                      const GpuShape& shape) {
  return OnBlock("optimize", function, block,
                 [&](const BlockAnalysis& stage) { return BuildTransposeTiles(stage, shape); });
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
  Fields<GpuLimits>()
      .def_ro("threads", &GpuLimits::threads)
      .def_ro("vector_lanes", &GpuLimits::vector_lanes)
      .def_ro("index_bits", &GpuLimits::index_bits)
      .def_ro("grid_width", &GpuLimits::grid_width)
      .def_ro("shared_bytes", &GpuLimits::shared_bytes);
  Fields<GpuShape>()
      .def_ro("threads", &GpuShape::threads)
      .def_ro("vector_bytes", &GpuShape::vector_bytes)
      .def_ro("lanes", &GpuShape::lanes)
      .def_ro("rows", &GpuShape::rows)
      .def_ro("is_stencil", &GpuShape::is_stencil)
      .def_ro("shifts_words", &GpuShape::shifts_words)
      .def_ro("limits", &GpuShape::limits);
  Functions()
      .def("padsched.build_cpu_kernel", Build<CpuShape, BuildCpuKernel>)
      .def("padsched.build_gpu_kernel", Build<GpuShape, BuildGpuKernel>)
      .def("padsched.build_strip_kernel", BuildStrips)
      .def("padsched.build_convolution_kernel", BuildConvolution)
      .def("padsched.build_window_tiles", BuildWindow)
      .def("padsched.build_transpose_tiles", BuildTranspose)
      .def("padsched.install_kernel", Install);
}

}  // namespace padsched
