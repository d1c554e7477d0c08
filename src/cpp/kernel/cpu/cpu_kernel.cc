#include "kernel/cpu/cpu_kernel.h"

#include <algorithm>

#include "core/ordinary_sizes.h"
#include "kernel/cpu/cold_loops.h"
#include "kernel/cpu/interleave.h"
#include "kernel/cpu/named_indices.h"
#include "kernel/cpu/parallel_band.h"
#include "kernel/cpu/streaming.h"
#include "lift/directives.h"
#include "lift/resolver.h"
#include "lift/sum_loops.h"
#include "partition/partition.h"
#include "transform/branchless.h"

namespace padsched {
namespace {

// Longer than that of a lone pad.
bool HasLongBody(const BlockAnalysis& analysis) {
  constexpr size_t kFewAccesses = 3;
  constexpr size_t kFewSites = 3;
  const core::Nest& nest = analysis.survey.nest;
  return nest.accesses.size() > kFewAccesses || nest.sites.size() > kFewSites ||
         !tir::Collect<tir::Sum>(analysis.body).empty();
}

// A loop with a policy is not unrolled into the row around it.
size_t RowLoop(const BlockAnalysis& analysis, size_t wanted) {
  size_t row_loop = wanted;
  for (size_t i = wanted; i < analysis.axes.size(); ++i) {
    if (analysis.cuts[i] &&
        PolicyOfAxis(analysis, i).value_or(core::Policy::kAuto) != core::Policy::kAuto)
      row_loop = i;
  }
  return row_loop;
}

std::vector<tir::For> DirectedLoops(const BlockAnalysis& analysis) {
  std::vector<tir::For> loops = PlainLoops(analysis);
  for (size_t i = 0; i < loops.size(); ++i) {
    if (const auto policy = PolicyOfAxis(analysis, i)) loops[i] = WithPolicy(loops[i], *policy);
  }
  return loops;
}

class CpuBuilder {
 public:
  CpuBuilder(const BlockAnalysis& analysis, const CpuShape& shape, Scope scope, bool is_in_strip)
      : analysis_(&analysis),
        translator_(analysis.translator),
        shape_(shape),
        scope_(std::move(scope)),
        loops_(DirectedLoops(analysis)),
        row_loop_(RowLoop(analysis, shape.row_loop)),
        is_in_strip_(is_in_strip),
        // Loops are cut after this, so it only has to serve the axes that stay whole.
        body_(MakeBranchless(WithoutUnitAxes(analysis), scope_.facts.With(analysis.InDomain()),
                             *translator_)),
        views_(*translator_) {}

  Kernel Build() {
    NestReport report{analysis_->site.block().name(), {}, 1};
    const tir::Stmt usual = Cut(shape_.parallel_loops, shape_.chunk, false, report);
    std::vector<core::Cond> classes{core::Cond()};
    if (HasVectors() && (shape_.row.straight_steps > 0 || HasManyPlanes())) {
      int64_t channels = 1;
      for (size_t i = row_loop_ + 1; i < loops_.size(); ++i)
        channels *= loops_[i].extent().AsInt().value_or(1);
      classes = LengthClasses(analysis_->axes[row_loop_], analysis_->cuts[row_loop_], channels,
                              shape_.row);
    }
    std::vector<tir::Stmt> nests(classes.size(), usual);
    if (classes.size() > 1 && HasManyPlanes()) {
      NestReport unreported = report;
      nests.back() = Cut(shape_.parallel_loops - 1, kPlanesTogether, true, unreported);
    }
    const tir::Stmt versions = Versions(classes, nests, 0, scope_);
    tir::Stmt code = ExpandSums(versions, tir::Scratch::OnStack);
    const bool holds_sums = !code.SameAs(versions);
    if (is_in_strip_ || holds_sums || tir::MeasureTree(code, kSmallCode).nodes > kSmallCode.nodes)
      code = NameIndices(code, *translator_);
    return {views_.Declare(code), {report}};
  }

 private:
  // Up to this size, TVM simplifies the indices quickly, and that gains a few percent at run time.
  static constexpr tir::TreeSize kSmallCode{/*depth=*/500, /*nodes=*/7500};
  static constexpr int64_t kPlanesTogether = 16;

  bool HasVectors() const { return shape_.row.lanes > 1; }

  core::Cond IsLarge() const {
    core::Expr bytes = analysis_->survey.buffers.at(0).element_type().bits() / 8;
    for (const core::Iterator& axis : analysis_->axes) bytes = bytes * axis.range.Extent();
    return core::GreaterEqual(bytes, shape_.streamed_bytes);
  }

  // Whether each task would be one plane of a copy, with no boundary between the planes.
  bool HasManyPlanes() const {
    const size_t depth = shape_.parallel_loops;
    if (depth == 0 || depth + 1 != row_loop_ || shape_.chunk != 0 || shape_.interleaved > 1)
      return false;
    return !analysis_->cuts[depth - 1] && !PolicyOf(loops_[depth - 1]) &&
           loops_[depth - 1].extent().AsInt().value_or(0) >= 2 * kPlanesTogether;
  }

  // With `across_planes`, a task takes the same row of several planes in turn. Finding a short row
  // costs more than copying it, and is then done once for all of them.
  tir::Stmt Cut(size_t depth, int64_t chunk, bool across_planes, NestReport& report) const {
    std::vector<tir::For> band = MarkParallelBand(loops_, depth, chunk, *translator_);
    LoopRoles roles;
    if (chunk != 0) roles.chunks = band[depth].var();
    if (HasVectors()) roles.vector_row = loops_[row_loop_].var();
    roles.joins_edges = is_in_strip_ || HasLongBody(*analysis_);
    if (across_planes) std::swap(band[depth + 1], band[depth + 2]);
    return PartitionNest(tir::WrapInLoops(band, body_).To<tir::For>(), scope_, {shape_.row.lanes},
                         *translator_, report, roles);
  }

  // A version for each class of row lengths from the `i`th on.
  tir::Stmt Versions(const std::vector<core::Cond>& classes, const std::vector<tir::Stmt>& nests,
                     size_t i, const Scope& rest) {
    const core::Cond test = core::Simplify(classes[i], rest.facts);
    if (test.IsFalse()) return Versions(classes, nests, i + 1, rest);
    tir::Stmt rows = nests[i];
    if (HasVectors()) {
      rows = VectorizeRows(rows, loops_.size() - row_loop_, rest.Assuming(test), shape_.row, views_,
                           *translator_);
    }
    rows = WithoutPolicies(InterleaveVectors(rows, shape_.interleaved, *translator_));
    tir::Stmt version =
        tir::Duplicate(FuseParallelBand(tir::WithZeroBasedLoops(rows), *translator_));
    if (i == 0 && shape_.streamed_bytes > 0 && !is_in_strip_)
      version = StreamLongCopies(version, IsLarge(), *translator_);
    if (test.IsTrue()) return version;
    return tir::If::Make(translator_->Emit(test), version,
                         Versions(classes, nests, i + 1, rest.Assuming(!test)));
  }

  const BlockAnalysis* analysis_;
  Translator* translator_;
  CpuShape shape_;
  Scope scope_;
  std::vector<tir::For> loops_;
  size_t row_loop_;
  bool is_in_strip_;
  tir::Stmt body_;
  FlatViews views_;
};

// For the sizes that are not ordinary, such as an axis that is shorter than its pad.
tir::Stmt GeneralLoops(const BlockAnalysis& analysis, bool is_in_strip) {
  const tir::Stmt loops = tir::WrapInLoops(PlainLoops(analysis), analysis.body);
  const bool is_small = !is_in_strip && !HasLongBody(analysis);
  return NameIndices(
      ExpandSums(tir::Duplicate(is_small ? loops : KeepScalar(loops)), tir::Scratch::OnStack),
      *analysis.translator);
}

}  // namespace

Kernel BuildCpuKernel(const BlockAnalysis& stage, const StagePart& part, const CpuShape& shape) {
  const BlockAnalysis analysis = Restrict(stage, part);
  if (shape.row_loop >= analysis.axes.size() || shape.parallel_loops > shape.row_loop)
    throw Refusal("its shape needs parallel_loops <= row_loop < the number of spatial axes");
  if (std::min(
          {shape.row.lanes, shape.row.rows_per_step, shape.row.wide_pixels, shape.interleaved}) < 1)
    throw Refusal("its shape needs positive lanes, rows_per_step, wide_pixels and interleaved");
  Translator& translator = *analysis.translator;
  core::Cond ordinary =
      core::OrdinarySizes(stage.survey.nest, stage.axes, stage.cuts, stage.interior, stage.facts);
  if (analysis.has_restated_coordinates || stage.has_restated_coordinates) {
    // The place of a roll's cut divides by the size of its axis.
    for (const core::Iterator& axis : stage.axes)
      ordinary = ordinary && core::Less(0, axis.range.end);
  }
  Scope scope = Scope::AtTopOf(analysis.site.function, translator).Assuming(ordinary);
  for (const core::Iterator& outer : analysis.around.iterators) scope = scope.Inside(outer);
  for (const tir::Var& value : part.named_values) scope.symbols.insert(translator.SymbolOf(value));
  const bool is_in_strip = part.relocate != nullptr;
  Kernel kernel = CpuBuilder(analysis, shape, scope, is_in_strip).Build();
  if (!ordinary.IsTrue()) {
    kernel.code =
        tir::If::Make(translator.Emit(ordinary), kernel.code, GeneralLoops(analysis, is_in_strip));
  }
  return kernel;
}

}  // namespace padsched
