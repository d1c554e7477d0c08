#include "kernel/cpu/convolution_kernel.h"

#include <algorithm>

#include "analysis/chain.h"
#include "analysis/independence.h"
#include "kernel/cpu/cold_loops.h"
#include "kernel/cpu/filter_blocks.h"
#include "kernel/cpu/named_indices.h"
#include "kernel/cpu/parallel_band.h"
#include "kernel/cpu/patch.h"
#include "kernel/cpu/vector_lanes.h"
#include "tir/scratch.h"
#include "transform/instance.h"
#include "workarounds/allocations.h"

namespace padsched {
namespace {

class ConvolutionBuilder {
 public:
  ConvolutionBuilder(const std::vector<BlockAnalysis>& stages, size_t position,
                     const Convolution& convolution, const ConvolutionShape& shape)
      : stage_(&stages[position]),
        source_(position > 0 ? stages.data() : nullptr),
        last_(&stages.back()),
        convolution_(&convolution),
        shape_(shape),
        write_(*stage_->translator),
        views_(*stage_->translator),
        tasks_(convolution.planes),
        rows_(SplitIntoTasks(convolution.rows, shape.tile_rows, shape.box_height, HasRows())),
        columns_(SplitIntoTasks(convolution.columns, shape.tile_vectors * shape.lanes,
                                shape.box_width, !HasRows())),
        patch_(convolution, source_, rows_, columns_, write_),
        filters_(convolution, shape.tile_filters, write_),
        sums_(tir::Buffer::Global("sums", convolution.start.dtype(),
                                  shape.tile_filters * rows_.capacity * columns_.capacity)) {}

  tir::Stmt Build() {
    const core::Iterator part = write_.Counter("part", shape_.filter_tasks);
    if (shape_.filter_tasks > 1) tasks_.push_back(part);
    const core::Expr index = shape_.filter_tasks > 1 ? part.Value() : 0;
    const core::Expr first = core::FloorDiv(index * filters_.count(), shape_.filter_tasks);
    const core::Expr end = core::FloorDiv((index + 1) * filters_.count(), shape_.filter_tasks);
    const core::Iterator step = write_.Counter("block", end - first);
    std::vector<tir::Stmt> in_block;
    const core::Expr block = write_.Name("block", first + step.Value(), in_block);
    in_block.push_back(Tiles(block));
    in_block.push_back(Results(block));
    std::vector<tir::Stmt> work = bounds_;
    work.push_back(patch_.Fill(stage_->facts, shape_.lanes, views_));
    work.push_back(write_.Loops({step}, tir::Seq::Make(in_block)));
    const tir::Stmt named = NameIndices(tir::Seq::Make(work), write_.translator());
    const tir::Stmt task = WithOwnBuffers({patch_.buffer(), sums_}, views_.Declare(named));
    if (shape_.shares == 0) return filters_.Around(write_.Loops(tasks_, task), false);
    const tir::Stmt band = write_.Loops(tasks_, task, tir::LoopKind::kParallel);
    const tir::Stmt fused = FuseParallelBand(band, write_.translator());
    return filters_.Around(NameIndices(fused, write_.translator()), true);
  }

 private:
  bool HasRows() const {
    const auto rows = convolution_->rows.axis.range.end.AsConstant();
    return rows ? *rows >= shape_.shares * shape_.tile_rows : convolution_->rows.Taps() > 1;
  }

  // Divides the tiles along an axis evenly into boxes, each of which is a task.
  TaskSpan SplitIntoTasks(const Slide& slide, int64_t tile, int64_t most, bool is_shared) {
    const core::Expr& extent = slide.axis.range.end;
    const core::Expr tiles = core::CeilDiv(core::Max(extent, 0), tile);
    const int64_t shares = is_shared ? std::max<int64_t>(shape_.shares, 1) : 1;
    const core::Expr boxes = core::Min(core::CeilDiv(tiles, most * shares) * shares, tiles);
    if (boxes == 1) return {0, extent, tiles, tile, tiles.constant() * tile};
    if (const auto count = boxes.AsConstant())
      most = core::CeilDiv(tiles, std::max<int64_t>(*count, 1)).constant();
    const core::Expr box = tasks_.emplace_back(write_.Counter("box", boxes)).Value();
    const core::Expr all = write_.Name("tiles", tiles, bounds_);
    const core::Expr parts = write_.Name("boxes", boxes, bounds_);
    const bool is_even = tiles == boxes * most;
    const core::Expr begin =
        write_.Name("first", is_even ? box * most : core::FloorDiv(box * all, parts), bounds_);
    const core::Expr own = write_.Name(
        "own", is_even ? most : core::FloorDiv((box + 1) * all, parts) - begin, bounds_);
    const core::Expr count = core::FloorMod(extent, tile) == 0
                                 ? own * tile
                                 : core::Min(own * tile, extent - begin * tile);
    return {begin * tile, write_.Name("count", count, bounds_), own, tile, most * tile};
  }

  core::Expr InSums(const core::Expr& filter, const core::Expr& row,
                    const core::Expr& column) const {
    return (filter * rows_.capacity + row) * columns_.capacity + column;
  }

  tir::Expr Wide(const tir::Expr& value) const {
    return shape_.lanes == 1 ? value : tir::Broadcast(value, shape_.lanes);
  }

  tir::Stmt Tiles(const core::Expr& block) const {
    const core::Iterator down = write_.Counter("down", rows_.tiles);
    const core::Iterator across = write_.Counter("across", columns_.tiles);
    const tir::Expr start = Wide(convolution_->start);
    std::vector<tir::Stmt> before;
    std::vector<tir::Stmt> term;
    std::vector<tir::Stmt> after;
    struct Vector {
      core::Expr row;
      core::Expr column;
      tir::Var input;
    };
    std::vector<Vector> vectors;
    for (int64_t i = 0; i < shape_.tile_rows * shape_.tile_vectors; ++i) {
      const Vector& vector = vectors.emplace_back(
          Vector{down.Value() * rows_.tile + i / shape_.tile_vectors,
                 across.Value() * columns_.tile + i % shape_.tile_vectors * shape_.lanes,
                 tir::Var::Make("input", start.dtype())});
      const tir::Expr at = write_.Lanes(patch_.Offset(vector.row, vector.column), shape_.lanes);
      term.push_back(tir::Bind::Make(vector.input, tir::Load::Make(patch_.buffer(), {at})));
    }
    for (int64_t filter = 0; filter < shape_.tile_filters; ++filter) {
      const tir::Var weight = tir::Var::Make("weight", convolution_->start.dtype());
      term.push_back(tir::Bind::Make(weight, filters_.Weight(block, filter)));
      for (const Vector& vector : vectors) {
        const tir::Scratch total = tir::Scratch::OnStack("total", start.dtype());
        const tir::Expr product = tir::Binary::Make(tir::Kind::kMul, vector.input, Wide(weight));
        const tir::Expr at = write_.Lanes(InSums(filter, vector.row, vector.column), shape_.lanes);
        before.insert(before.end(), {total.declaration(), total.Write(start)});
        term.push_back(total.Write(tir::Binary::Make(tir::Kind::kAdd, total.Read(), product)));
        after.push_back(tir::Store::Make(sums_, {at}, total.Read()));
      }
    }
    const tir::Stmt sum = write_.Loops(convolution_->terms, tir::Seq::Make(term));
    return write_.Loops({down, across},
                        tir::Seq::Make({tir::Seq::Make(before), sum, tir::Seq::Make(after)}));
  }

  // What the last stage stores for one sum.
  tir::Store ResultOf(const tir::Expr& sum, const core::Substitution& place) const {
    std::vector<tir::Expr> at;
    for (const core::Expr& index : convolution_->output_at)
      at.push_back(write_(core::Substitute(index, place)));
    if (last_ == stage_) return tir::Store::Make(OutputOf(*stage_), at, sum);
    tir::Replacements loads;
    for (const tir::Load& load : LoadsOfSums(*last_, *stage_)) loads.emplace(load.id(), sum);
    const tir::Expr value = tir::Replace(last_->body.To<tir::Store>().value(), loads);
    return tir::Store::Make(OutputOf(*last_), at, InstanceOf(value, *last_, at).To<tir::Expr>());
  }

  // Takes a block's sums to the output, through the last stage.
  tir::Stmt Results(const core::Expr& block) {
    Translator& translator = write_.translator();
    const core::Expr repeated = filters_.Repeated(block);
    const core::Iterator filter = write_.Counter("filter", shape_.tile_filters - repeated);
    const core::Iterator row = write_.Counter("row", rows_.count);
    const core::Iterator column = write_.Counter("column", columns_.count);
    const core::Expr own = filter.Value() + repeated;
    const tir::Store store =
        ResultOf(tir::Load::Make(sums_, {write_(InSums(own, row.Value(), column.Value()))}),
                 {{convolution_->filters.symbol, filters_.First(block) + own},
                  {convolution_->rows.axis.symbol, rows_.first + row.Value()},
                  {convolution_->columns.axis.symbol, columns_.first + column.Value()}});
    if (!convolution_->output_at.back().DependsOn(convolution_->columns.axis.symbol) &&
        convolution_->output_at.back().DependsOn(convolution_->filters.symbol)) {
      return write_.Loops({row, column, filter}, store);
    }
    tir::Stmt scalars = tir::Duplicate(KeepScalar(write_.Loops({filter, row, column}, store)));
    Lanes lanes;
    for (int lane = 0; lane < shape_.lanes; ++lane)
      lanes.push_back({{column.symbol, column.Value() + lane}});
    const auto vector = shape_.lanes == 1
                            ? std::nullopt
                            : VectorizeStore(store, lanes, stage_->facts, views_, translator);
    if (!vector) return scalars;
    // The last vector overlaps the one before it. In a box narrower than that, it cannot.
    const core::Iterator step = write_.Counter("step", core::CeilDiv(columns_.count, shape_.lanes));
    const core::Expr first = core::Min(step.Value() * shape_.lanes, columns_.count - shape_.lanes);
    const tir::Stmt body =
        tir::Seq::Make({tir::Bind::Make(translator.VarOf(column.symbol), write_(first)), *vector});
    return tir::If::Make(translator.Emit(core::GreaterEqual(columns_.count, shape_.lanes)),
                         KeepScalar(write_.Loops({filter, row, step}, body)), scalars);
  }

  const BlockAnalysis* stage_;
  const BlockAnalysis* source_;
  const BlockAnalysis* last_;
  const Convolution* convolution_;
  ConvolutionShape shape_;
  LoopWriter write_;
  FlatViews views_;
  std::vector<core::Iterator> tasks_;
  std::vector<tir::Stmt> bounds_;  // These name the spans of a task.
  TaskSpan rows_;
  TaskSpan columns_;
  Patch patch_;
  FilterBlocks filters_;
  tir::Buffer sums_;  // Of a box, for one block of filters.
};

void CheckElementwise(const BlockAnalysis& stage) {
  if (Reduces(stage.site.block())) throw Refusal("it is a reduction");
  CheckPlainBody(stage);
  CheckIndependentIterations(stage);
  if (!tir::DefinitionsUnder(stage.body).empty()) throw Refusal("it names values with `let`");
}

}  // namespace

Convolution CheckConvolutionKernel(const std::vector<BlockAnalysis>& stages,
                                   const ConvolutionShape& shape) {
  const size_t position = PlaceOfWindow(stages);
  const auto convolution = MatchConvolution(stages[position]);
  if (!convolution) throw Refusal("it is no dense convolution");
  if (std::min({int64_t{shape.lanes}, shape.tile_filters, shape.tile_rows, shape.tile_vectors,
                shape.box_height, shape.box_width, shape.shares + 1, shape.filter_tasks}) < 1 ||
      shape.tile_filters > convolution->filters.range.end.constant()) {
    throw Refusal("its shape needs positive sizes, and no more filters than there are");
  }
  CheckChain(stages);
  for (size_t i = 0; i < stages.size(); ++i) {
    if (i != position) CheckElementwise(stages[i]);
  }
  if (position > 0) {
    const tir::Buffer& input = OutputOf(stages[0]);
    if (!input.SameAs(convolution->input) || input.SameAs(convolution->weight) ||
        (stages.size() > 2 && tir::Mentions(stages[2].body, input))) {
      throw Refusal(Quoted(input.name()) + " is not just the convolution's input");
    }
  }
  if (position + 1 < stages.size()) LoadsOfSums(stages.back(), stages[position]);
  return *convolution;
}

Kernel BuildConvolutionKernel(const std::vector<BlockAnalysis>& stages,
                              const ConvolutionShape& shape) {
  const Convolution convolution = CheckConvolutionKernel(stages, shape);
  return {ConvolutionBuilder(stages, PlaceOfWindow(stages), convolution, shape).Build(), {}};
}

}  // namespace padsched
