// Each thread runs straight-line code that assumes ordinary sizes. The rest, such as a row shorter
// than a vector or the last, partial vector, goes through a plain loop beside it.
#include "kernel/gpu/gpu_kernel.h"

#include "core/simplify.h"
#include "kernel/gpu/flat_threads.h"

namespace padsched {
namespace {

using core::Cond;
using core::Expr;

// For the layouts in which a thread takes a box.
class CellBuilder {
 public:
  CellBuilder(const BlockAnalysis& analysis, GpuLayout layout, int vector_bytes, Launch& launch)
      : analysis_(&analysis),
        translator_(analysis.translator),
        store_(analysis.body.To<tir::Store>()),
        layout_(std::move(layout)),
        vector_bytes_(vector_bytes),
        launch_(&launch) {
    for (const core::Iterator& axis : analysis.axes) sizes_.push_back(axis.range.end);
  }

  tir::Stmt Build() {
    Expr units = 1;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const int64_t span = layout_.cell[axis] * (IsTiled() ? layout_.tile[axis] : 1);
      units = units * CeilDiv(core::Simplify(core::Max(sizes_[axis], 0), analysis_->facts), span);
    }
    if (const auto fixed = units.AsConstant(); fixed && !IsTiled())
      layout_.threads = std::clamp<int64_t>(*fixed, 1, layout_.threads);
    const Expr blocks = IsTiled() ? units : CeilDiv(units, layout_.threads);
    const Launch::Block block = launch_->SetGrid(blocks, layout_.threads);
    if (units == 0) return tir::NoOp();

    const Expr thread = launch_->thread();
    Registers registers = launch_->NewRegisters();
    const Expr unit =
        registers.Keep(IsTiled() ? block.number : block.number * layout_.threads + thread,
                       launch_->version().offset);
    const bool fills_blocks = IsTiled() || blocks * layout_.threads == units;
    const tir::Stmt work = launch_->If(fills_blocks ? Cond() : core::Less(unit, units),
                                       CellThread(unit, thread, registers.Branch()));
    return launch_->If(block.exists, registers.Then(work));
  }

 private:
  bool IsTiled() const { return layout_.kind == GpuLayout::Kind::kTiles; }

  struct Cell {
    Exprs index;  // Among the cells of each axis,
    Exprs tile;   // and that of its tile among the tiles.
    Cond exists;
  };

  Cell FindCell(const Expr& unit, const Expr& thread, const IndexTypes& types,
                Registers& registers) const {
    Exprs cells;
    Exprs tiles;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      cells.push_back(CeilDiv(sizes_[axis], layout_.cell[axis]));
      tiles.push_back(CeilDiv(cells.back(), layout_.tile[axis]));
    }
    if (!IsTiled()) return {Digits(unit, cells, types, registers), {}, Cond()};
    Cell cell{Digits(thread, {layout_.tile.begin(), layout_.tile.end()},
                     {kNarrowIndex, kNarrowIndex, {}}, registers),
              Digits(unit, tiles, types, registers), Cond()};
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      cell.index[axis] =
          registers.Keep(cell.tile[axis] * layout_.tile[axis] + cell.index[axis], types.coordinate);
      if (tiles[axis] * layout_.tile[axis] != cells[axis])
        cell.exists = cell.exists && core::Less(cell.index[axis] * layout_.cell[axis],
                                                core::Substitute(sizes_[axis], types.sizes));
    }
    return cell;
  }

  tir::Stmt CellThread(const Expr& unit, const Expr& thread, const Registers& outside) {
    Registers registers = outside;
    ThreadWork work = launch_->OrdinaryWork(analysis_->InDomain(), vector_bytes_, registers);
    const Cell cell = FindCell(unit, thread, work.types, registers);
    work.elements = ElementsOf(cell, work.types, registers);
    const tir::Stmt cut = CutByBlock(cell, work, 0, /*in_edge=*/false, registers.Branch());
    tir::Stmt ordinary = registers.Then(tir::If::Make(translator_->Emit(cell.exists), cut));
    if (launch_->version().ordinary.IsTrue()) return ordinary;

    const Exprs counts(layout_.cell.begin(), layout_.cell.end());
    const auto one_by_one = [&](const Expr& number, Registers& inside) {
      ThreadWork plain = launch_->PlainWork(analysis_->InDomain());
      Exprs coordinates = Digits(number, counts, {kNarrowIndex, kNarrowIndex, {}}, inside);
      const Cell own = FindCell(unit, thread, plain.types, inside);
      for (size_t axis = 0; axis < counts.size(); ++axis) {
        coordinates[axis] =
            inside.Keep(own.index[axis] * counts[axis] + coordinates[axis], plain.types.coordinate);
      }
      plain.elements.emplace_back().at = At(analysis_->axes, coordinates);
      return launch_->If(core::Substitute(plain.holds, plain.elements[0].at),
                         launch_->Emit({store_}, plain, inside.Branch()));
    };
    return launch_->If(launch_->version().ordinary, ordinary,
                       launch_->Repeat("element", Product(counts).constant(), outside, one_by_one));
  }

  // A last cell that would stick out moves inward, and leaves the overlap to its neighbour.
  std::vector<Element> ElementsOf(const Cell& cell, const IndexTypes& types,
                                  Registers& registers) const {
    std::vector<Element> elements(1);
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const int64_t count = layout_.cell[axis];
      const Expr own = cell.index[axis] * count;
      const bool is_ragged = core::FloorMod(sizes_[axis], count) != 0;
      const Expr first =
          is_ragged
              ? registers.Keep(core::Min(own, core::Substitute(sizes_[axis], types.sizes) - count),
                               types.coordinate)
              : own;
      std::vector<Element> refined;
      for (const Element& outer : elements) {
        for (int64_t i = 0; i < count; ++i) {
          refined.push_back(outer);
          refined.back().at.emplace(analysis_->axes[axis].symbol, first + i);
          if (i + 1 < count)
            refined.back().is_stored = outer.is_stored && core::GreaterEqual(first + i, own);
        }
      }
      elements = std::move(refined);
    }
    return elements;
  }

  tir::Stmt CutByBlock(const Cell& cell, const ThreadWork& work, size_t level, bool in_edge,
                       const Registers& registers) {
    if (level == layout_.cuts.size() ||
        (in_edge && layout_.last_cut_is_auto && level + 1 == layout_.cuts.size())) {
      return launch_->Emit({store_}, work, registers);
    }
    ThreadWork interior = work;
    Cond test;
    for (const size_t axis : layout_.cuts[level]) {
      const auto& cut = analysis_->cuts[axis];
      if (!cut) continue;
      const int64_t span = layout_.cell[axis] * layout_.tile[axis];
      // A last cell that moved inward may start before its tile does.
      const Expr begin = core::FloorMod(sizes_[axis], layout_.cell[axis]) == 0
                             ? cell.tile[axis] * span
                             : core::Min(cell.tile[axis] * span, sizes_[axis] - layout_.cell[axis]);
      if (cut->interior.begin != 0) test = test && core::GreaterEqual(begin, cut->interior.begin);
      if (cut->interior.end != sizes_[axis])
        test = test && core::GreaterEqual(cut->interior.end, (cell.tile[axis] + 1) * span);
      interior.holds = interior.holds && cut->interior.Contains(analysis_->axes[axis].Value());
    }
    const tir::Expr condition = translator_->Emit(core::Substitute(test, work.types.sizes));
    return tir::If::Make(condition, CutByBlock(cell, interior, level + 1, in_edge, registers),
                         CutByBlock(cell, work, level + 1, true, registers));
  }

  const BlockAnalysis* analysis_;
  Translator* translator_;
  tir::Store store_;
  GpuLayout layout_;
  int vector_bytes_;
  Launch* launch_;
  Exprs sizes_;
};

tir::Stmt LaunchCells(const BlockAnalysis& stage, const GpuShape& shape, const GpuLayout& layout) {
  GpuSizes sizes{{&stage}, 1, HasOrdinarySizes(stage), Cond()};
  for (size_t axis = 0; axis < stage.axes.size(); ++axis) {
    sizes.ordinary =
        sizes.ordinary && core::GreaterEqual(stage.axes[axis].range.end, layout.cell[axis]);
  }
  return LaunchVersions(sizes, shape.limits, [&](Launch& launch) {
    return CellBuilder(stage, layout, shape.vector_bytes, launch).Build();
  });
}

}  // namespace

Kernel BuildGpuKernel(const BlockAnalysis& stage, const StagePart& part, const GpuShape& shape) {
  const BlockAnalysis analysis = Restrict(stage, part);
  if (std::min({shape.threads, shape.vector_bytes, shape.lanes, shape.rows}) < 1 ||
      (shape.lanes & (shape.lanes - 1)) != 0)
    throw Refusal("its shape needs positive numbers, and a power of two for lanes");
  NestReport report{analysis.site.block().name(), {}, 1};
  const GpuLayout layout = PlanGpuLayout(analysis, shape, report);
  if (layout.kind == GpuLayout::Kind::kFlat)
    return {LaunchFlatThreads(analysis, shape, layout), {report}};
  const auto in_cells = [&] { return LaunchCells(analysis, shape, layout); };
  if (shape.is_stencil && shape.shifted_lanes > 0) {
    GpuShape words = shape;
    words.lanes = shape.shifted_lanes;
    words.is_stencil = false;
    // A warp for the ends of rows then serves twice as many. A symbolic row would have to be
    // longer.
    if (analysis.survey.buffers.at(0).HasFixedShape() && 3 * shape.threads <= shape.limits.threads)
      words.threads *= 2;
    NestReport flat_report{report.block, {}, 1};
    const GpuLayout flat = PlanGpuLayout(analysis, words, flat_report);
    if (flat.kind == GpuLayout::Kind::kFlat && ShiftsWords(analysis, shape, flat))
      return {LaunchFlatThreads(analysis, shape, flat, in_cells), {flat_report}};
  }
  return {in_cells(), {report}};
}

}  // namespace padsched
