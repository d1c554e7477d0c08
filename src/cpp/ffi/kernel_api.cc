// The global functions of kernel/.
#include "ffi/boundary.h"
#include "kernel/cpu/convolution_kernel.h"
#include "kernel/cpu/cpu_kernel.h"
#include "kernel/cpu/resize_kernel.h"
#include "kernel/cpu/row_work.h"
#include "kernel/cpu/shift_kernel.h"
#include "kernel/cpu/strip_kernel.h"
#include "kernel/cpu/vector_math.h"
#include "kernel/gpu/box_kernel.h"
#include "kernel/gpu/gpu_kernel.h"
#include "kernel/gpu/transpose_tiles.h"

namespace padsched {

template <>
inline constexpr const char* kTypeKey<StagePart> = "padsched.StagePart";
template <>
inline constexpr const char* kTypeKey<Kernel> = "padsched.Kernel";
template <>
inline constexpr const char* kTypeKey<RowWork> = "padsched.RowWork";
template <>
inline constexpr const char* kTypeKey<RowShape> = "padsched.RowShape";
template <>
inline constexpr const char* kTypeKey<CpuShape> = "padsched.CpuShape";
template <>
inline constexpr const char* kTypeKey<StripShape> = "padsched.StripShape";
template <>
inline constexpr const char* kTypeKey<ResizeShape> = "padsched.ResizeShape";
template <>
inline constexpr const char* kTypeKey<ConvolutionShape> = "padsched.ConvolutionShape";
template <>
inline constexpr const char* kTypeKey<GpuLimits> = "padsched.GpuLimits";
template <>
inline constexpr const char* kTypeKey<GpuShape> = "padsched.GpuShape";

namespace {

using Stages = std::vector<BlockAnalysis>;

// A global function that takes a function, some of its blocks, and the rest of `action`'s
// arguments. It returns a Refused, or else the kernel or the counts that `action` makes.
template <typename Result, typename... Rest>
auto OnStages(Result (*action)(const Stages&, const Rest&...)) {
  return [action](const tir::Function& function, const std::vector<tir::Block>& blocks,
                  const Rest&... rest) {
    return Answer([&]() -> tvm::ffi::Any {
      Translator translator;
      Stages stages;
      for (const tir::Block& block : blocks)
        stages.emplace_back(SiteOf(function, block), translator);
      [[maybe_unused]] Result result = action(stages, rest...);
      if constexpr (std::is_same_v<Result, Kernel> || std::is_same_v<Result, RowWork>)
        return result;
      return nullptr;
    });
  };
}

BlockAnalysis CheckCpu(const Stages& stages, const CpuShape&) { return Restrict(stages.at(0), {}); }

Kernel BuildCpu(const Stages& stages, const CpuShape& shape, const StagePart& part) {
  return BuildCpuKernel(stages.at(0), part, shape);
}

RowWork Count(const Stages& stages, const int& lanes) { return CountRowWork(stages.at(0), lanes); }

size_t CheckShifts(const Stages& stages, const CpuShape& shape) {
  return CheckShiftKernel(stages.at(0), shape);
}

Kernel BuildShifts(const Stages& stages, const CpuShape& shape) {
  return BuildShiftKernel(stages.at(0), shape);
}

std::vector<size_t> CheckResize(const Stages& stages, const ResizeShape&) {
  return CheckResizeKernel(stages.at(0));
}

Kernel BuildResize(const Stages& stages, const ResizeShape& shape) {
  return BuildResizeKernel(stages.at(0), shape);
}

Kernel BuildGpu(const Stages& stages, const GpuShape& shape) {
  return BuildGpuKernel(stages.at(0), {}, shape);
}

TransposePlan CheckTranspose(const Stages& stages, const GpuShape& shape) {
  return CheckTransposeTiles(stages.at(0), shape);
}

Kernel BuildTranspose(const Stages& stages, const GpuShape& shape) {
  return BuildTransposeTiles(stages.at(0), shape);
}

tir::Function Install(const tir::Function& function, const std::vector<tir::Block>& blocks,
                      const tir::Stmt& code) {
  std::vector<BlockSite> sites;
  for (const tir::Block& block : blocks) sites.push_back(SiteOf(function, block));
  return InstallKernel(sites, code);
}

}  // namespace

TVM_FFI_STATIC_INIT_BLOCK() {
  Fields<StagePart>()
      .def_ro("ranges", &StagePart::ranges)
      .def_ro("outer_loops", &StagePart::outer_loops);
  Fields<Refused>().def_ro("reason", &Refused::reason).def_ro("is_overflow", &Refused::is_overflow);
  Fields<Kernel>().def_ro("code", &Kernel::code).def_ro("nests", &Kernel::nests);
  Fields<RowWork>()
      .def_ro("operations", &RowWork::operations)
      .def_ro("logic", &RowWork::logic)
      .def_ro("scalar_share", &RowWork::scalar_share);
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
      .def_ro("interleaved", &CpuShape::interleaved)
      .def_ro("streamed_bytes", &CpuShape::streamed_bytes);
  Fields<StripShape>().def_ro("stages", &StripShape::stages).def_ro("bytes", &StripShape::bytes);
  Fields<ResizeShape>()
      .def_ro("task_elements", &ResizeShape::task_elements)
      .def_ro("lanes", &ResizeShape::lanes);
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
      .def_ro("shifted_lanes", &GpuShape::shifted_lanes)
      .def_ro("limits", &GpuShape::limits);
  Functions()
      .def("padsched.check_cpu_kernel", OnStages(CheckCpu))
      .def("padsched.build_cpu_kernel", OnStages(BuildCpu))
      .def("padsched.count_row_work", OnStages(Count))
      .def("padsched.check_shifts", OnStages(CheckShifts))
      .def("padsched.build_shifts", OnStages(BuildShifts))
      .def("padsched.check_resize", OnStages(CheckResize))
      .def("padsched.build_resize", OnStages(BuildResize))
      .def("padsched.check_strips", OnStages(CheckStripKernel))
      .def("padsched.build_strips", OnStages(BuildStripKernel))
      .def("padsched.check_convolution", OnStages(CheckConvolutionKernel))
      .def("padsched.build_convolution", OnStages(BuildConvolutionKernel))
      .def("padsched.build_gpu_kernel", OnStages(BuildGpu))
      .def("padsched.check_boxes", OnStages(CheckBoxKernel))
      .def("padsched.build_boxes", OnStages(BuildBoxKernel))
      .def("padsched.check_transpose_tiles", OnStages(CheckTranspose))
      .def("padsched.build_transpose_tiles", OnStages(BuildTranspose))
      .def("padsched.with_vector_math", WithVectorMath)
      .def("padsched.install_kernel", Install);
}

}  // namespace padsched
