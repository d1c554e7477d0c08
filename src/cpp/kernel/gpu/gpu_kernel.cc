// Each thread runs straight-line code that assumes ordinary sizes. The rest, such as a row shorter
// than a vector or the last, partial vector, goes through a plain loop beside it.
#include "kernel/gpu/gpu_kernel.h"

#include <numeric>

#include "core/ordinary_sizes.h"
#include "core/simplify.h"
#include "kernel/gpu/thread.h"
#include "kernel/gpu/widths.h"

namespace padsched {
namespace {

using core::Cond;
using core::Expr;
using Exprs = std::vector<Expr>;

constexpr tir::DataType kNarrow = tir::DataType::Int(32);
constexpr tir::DataType kWide = tir::DataType::Int(64);
// Blocks beyond this spill into the grid's y, whose 65,535 then outlast any memory.
constexpr int64_t kWidestGrid = int64_t{1} << 30;

Expr Product(const Exprs& factors) {
  return std::accumulate(factors.begin(), factors.end(), Expr(1), std::multiplies<>());
}

// Takes a row-major position apart. It is not negative, and no count is zero.
Exprs Digits(const Expr& position, const Exprs& counts, const IndexTypes& types,
             Registers& registers) {
  Exprs digits(counts.size());
  size_t top = 0;
  while (top + 1 < counts.size() && counts[top] == 1) ++top;
  Expr rest = registers.Keep(position, types.offset);
  for (size_t i = counts.size(); i-- > top + 1;) {
    if (counts[i] == 1) continue;
    const Expr count = registers.Keep(counts[i], types.offset);
    const Expr quotient = registers.Keep(core::TruncDiv(rest, count), types.offset);
    digits[i] = registers.Keep(rest - quotient * count, types.coordinate);
    // An offset that puts two digits together again then needs neither.
    registers.Recognize(quotient * count + digits[i], rest);
    if (i == top + 1)
      registers.Recognize(registers.Keep(quotient, types.coordinate) * count + digits[i], rest);
    rest = quotient;
  }
  if (!counts.empty() && counts[top] != 1) digits[top] = registers.Keep(rest, types.coordinate);
  return digits;
}

class KernelBuilder {
 public:
  KernelBuilder(const BlockAnalysis& analysis, const GpuShape& shape, GpuLayout layout)
      : analysis_(&analysis),
        translator_(analysis.translator),
        store_(analysis.body.To<tir::Store>()),
        shape_(shape),
        layout_(std::move(layout)),
        views_(*translator_),
        facts_(analysis.facts) {
    for (const core::Iterator& axis : analysis.axes) {
      sizes_.push_back(axis.range.end);
      // No thread gets further than a test of its position unless there are elements.
      facts_ = facts_.With(core::Less(0, axis.range.end));
    }
    ordinary_ = core::OrdinarySizes(analysis.survey.nest, analysis.axes, analysis.cuts,
                                    analysis.steady, analysis.facts);
    widths_ = ChooseWidths(analysis, IsFlat() ? Product(RowSizes()) : 1, ordinary_);
    offset_type_ = widths_.narrow_offsets ? kNarrow : kWide;
    views_ = FlatViews(*translator_, offset_type_);
    ordinary_ = widths_.provided && ordinary_;
    if (IsFlat() && layout_.first_row_axis > 0)
      ordinary_ = ordinary_ && core::GreaterEqual(Product(RowSizes()), layout_.lanes);
    for (size_t axis = 0; axis < sizes_.size() && !IsFlat(); ++axis)
      ordinary_ = ordinary_ && core::GreaterEqual(sizes_[axis], layout_.cell[axis]);
    ordinary_ = core::Simplify(ordinary_, facts_);
  }

  tir::Stmt Build() {
    Exprs counts;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const int64_t span = IsFlat() ? 1 : layout_.cell[axis] * (IsTiled() ? layout_.tile[axis] : 1);
      counts.push_back(CeilDiv(core::Simplify(core::Max(sizes_[axis], 0), analysis_->facts), span));
    }
    if (Product(counts) == 0) return tir::NoOp();
    const Expr units = IsFlat() ? CeilDiv(Product(counts), layout_.lanes) : Product(counts);
    if (const auto fixed = units.AsConstant(); fixed && !IsTiled())
      layout_.threads = std::min(layout_.threads, *fixed);
    const Expr blocks = IsTiled() ? units : CeilDiv(units, layout_.threads);
    const bool is_one_row = blocks.AsConstant().value_or(INT64_MAX) <= INT32_MAX;

    const tir::Var thread = tir::Var::Make("thread", kNarrow);
    const tir::Var column = tir::Var::Make("block", offset_type_);
    const tir::Var row = tir::Var::Make("block_row", offset_type_);
    const Expr block = Symbol(column) + (is_one_row ? 0 : Symbol(row) * kWidestGrid);
    Registers registers(arrays_, *translator_);
    const Expr unit =
        registers.Keep(IsTiled() ? block : block * layout_.threads + Symbol(thread), offset_type_);
    const bool fills_grid = is_one_row && (IsTiled() || blocks * layout_.threads == units);
    const Cond has_work =
        IsFlat() ? core::Less(unit * layout_.lanes, Product(counts)) : core::Less(unit, units);
    const tir::Stmt work = IsFlat() ? FlatThread(unit, registers.Branch())
                                    : CellThread(unit, Symbol(thread), registers.Branch());
    const tir::Stmt body = registers.Then(If(fills_grid ? Cond() : has_work, work));

    tir::Stmt code =
        Bound(thread, layout_.threads, "threadIdx.x", arrays_.Enclose(views_.Declare(body)));
    if (is_one_row) return Bound(column, blocks, "blockIdx.x", code);
    // CUDA refuses an empty grid.
    const Expr launched = core::Max(blocks, 1);
    code = Bound(column, core::Min(launched, kWidestGrid), "blockIdx.x", code);
    return Bound(row, CeilDiv(launched, kWidestGrid), "blockIdx.y", code);
  }

 private:
  bool IsFlat() const { return layout_.kind == GpuLayout::Kind::kFlat; }
  bool IsTiled() const { return layout_.kind == GpuLayout::Kind::kTiles; }
  Exprs RowSizes() const {
    return {sizes_.begin() + static_cast<std::ptrdiff_t>(layout_.first_row_axis), sizes_.end()};
  }
  Exprs OuterSizes() const {
    return {sizes_.begin(), sizes_.begin() + static_cast<std::ptrdiff_t>(layout_.first_row_axis)};
  }
  Expr Symbol(const tir::Var& var) const { return Expr::Symbol(translator_->SymbolOf(var)); }

  tir::Stmt If(const Cond& cond, const tir::Stmt& then_case,
               const std::optional<tir::Stmt>& else_case = std::nullopt) const {
    return tir::If::Make(translator_->Emit(cond, offset_type_ == kWide), then_case, else_case);
  }

  tir::Stmt Bound(const tir::Var& var, const Expr& extent, const std::string& tag,
                  const tir::Stmt& body) const {
    return tir::For::Bound(var, translator_->Emit(extent, var.dtype()), tag, body);
  }

  core::Substitution At(const Exprs& values, size_t first_axis = 0) const {
    core::Substitution at;
    for (size_t i = 0; i < values.size(); ++i)
      at.emplace(analysis_->axes[first_axis + i].symbol, values[i]);
    return at;
  }

  ThreadWork OrdinaryWork(Registers& registers) const {
    ThreadWork work{{},
                    {widths_.narrow_coordinates ? kNarrow : kWide, offset_type_, {}},
                    facts_.With(ordinary_),
                    analysis_->InDomain(),
                    shape_.vector_bytes};
    for (const core::SymbolId id : widths_.symbols)
      work.types.sizes.emplace(id, registers.Keep(Expr::Symbol(id), work.types.coordinate));
    return work;
  }

  // `place` finds the element that has a number below `count`, and whether there is one.
  using Placer = std::function<std::pair<Exprs, Cond>(const Expr&, const IndexTypes&, Registers&)>;

  tir::Stmt OneByOne(int64_t count, const Placer& place, Registers registers) {
    const tir::DataType dtype = widths_.symbols.empty() ? offset_type_ : kWide;
    ThreadWork work{{Element()}, {dtype, dtype, {}}, facts_, analysis_->InDomain(), 0};
    const tir::Var number = tir::Var::Make("element", kNarrow);
    const auto [coordinates, exists] = place(Symbol(number), work.types, registers);
    work.elements[0].at = At(coordinates);
    const tir::Stmt body =
        registers.Then(If(exists, EmitThread(store_, work, registers.Branch(), views_)));
    return tir::For::Make(number, tir::IntConstant(kNarrow, 0), tir::IntConstant(kNarrow, count),
                          tir::LoopKind::kSerial, body);
  }

  tir::Stmt FlatThread(const Expr& unit, const Registers& registers) {
    const Expr first = unit * layout_.lanes;
    const Expr total = Product(sizes_);
    const Cond is_ordinary = ordinary_ && (core::FloorMod(total, layout_.lanes) == 0
                                               ? Cond()
                                               : core::GreaterEqual(total, first + layout_.lanes));
    if (is_ordinary.IsTrue()) return FlatVector(unit, registers);
    const Placer place = [&](const Expr& number, const IndexTypes& types, Registers& inside) {
      return std::pair(Digits(first + number, sizes_, types, inside),
                       core::Less(first + number, total));
    };
    return If(is_ordinary, FlatVector(unit, registers), OneByOne(layout_.lanes, place, registers));
  }

  tir::Stmt FlatVector(const Expr& unit, Registers registers) {
    ThreadWork work = OrdinaryWork(registers);
    const IndexTypes& types = work.types;
    const IndexTypes in_row{types.coordinate, types.coordinate, {}};
    const int64_t lanes = layout_.lanes;
    const Expr length = core::Substitute(Product(RowSizes()), types.sizes);
    const Expr rows = Product(OuterSizes());
    const bool is_aligned = core::FloorMod(length, lanes) == 0;
    // Counting aligned rows in vectors keeps their alignment in sight.
    Exprs start = is_aligned ? Digits(unit, {rows, core::FloorDiv(length, lanes)},
                                      {offset_type_, offset_type_, {}}, registers)
                             : Digits(unit * lanes, {rows, length},
                                      {offset_type_, offset_type_, {}}, registers);
    start[1] = rows == 1 && !is_aligned
                   ? registers.Keep(unit, types.coordinate) * lanes
                   : registers.Keep(start[1], types.coordinate) * (is_aligned ? lanes : 1);
    const bool may_wrap = !is_aligned && rows != 1;
    const Exprs outer = Digits(start[0], OuterSizes(), types, registers);
    const core::Substitution next_row =
        may_wrap ? At(NextRow(start[0], outer, types, registers)) : core::Substitution();
    Exprs row_sizes = RowSizes();
    for (Expr& size : row_sizes) size = core::Substitute(size, types.sizes);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      Element element;
      Expr position = start[1] + lane;
      if (may_wrap && lane > 0) {
        element.next_row = next_row;
        element.in_next_row = core::GreaterEqual(position, length);
        position = registers.Keep(core::Select(element.in_next_row, position - length, position),
                                  types.coordinate);
      }
      element.at = At(
          row_sizes.size() == 1 ? Exprs{position} : Digits(position, row_sizes, in_row, registers),
          layout_.first_row_axis);
      element.at.merge(At(outer));
      if (StoresInOrder()) element.offset = unit * lanes + lane;
      work.elements.push_back(element);
    }
    return EmitThread(store_, work, registers, views_);
  }

  // A carry is cheaper than a second division by a symbolic size.
  Exprs NextRow(const Expr& row, const Exprs& outer, const IndexTypes& types,
                Registers& registers) const {
    Exprs sizes = OuterSizes();
    if (sizes.size() == 1 || sizes.back().AsConstant())
      return Digits(row + 1, sizes, types, registers);
    const Cond carries =
        core::GreaterEqual(outer.back() + 1, core::Substitute(sizes.back(), types.sizes));
    const Expr planes = registers.Keep(
        core::TruncDiv(row, registers.Keep(sizes.back(), types.offset)), types.offset);
    sizes.pop_back();
    Exprs next = Digits(planes + core::Select(carries, 1, 0), sizes, types, registers);
    next.push_back(registers.Keep(core::Select(carries, 0, outer.back() + 1), types.coordinate));
    return next;
  }

  bool StoresInOrder() const {
    return views_.ShapeOf(store_.buffer()) == sizes_ && StoresAtOwnIterators(*analysis_);
  }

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
    Cell cell{Digits(thread, {layout_.tile.begin(), layout_.tile.end()}, {kNarrow, kNarrow, {}},
                     registers),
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
    ThreadWork work = OrdinaryWork(registers);
    const Cell cell = FindCell(unit, thread, work.types, registers);
    work.elements = ElementsOf(cell, work.types, registers);
    const tir::Stmt cut = CutByBlock(cell, work, 0, /*in_edge=*/false, registers.Branch());
    tir::Stmt ordinary = registers.Then(tir::If::Make(translator_->Emit(cell.exists), cut));
    if (ordinary_.IsTrue()) return ordinary;

    const Exprs counts(layout_.cell.begin(), layout_.cell.end());
    const Placer place = [&](const Expr& number, const IndexTypes& types, Registers& inside) {
      Exprs coordinates = Digits(number, counts, {kNarrow, kNarrow, {}}, inside);
      const Cell own = FindCell(unit, thread, types, inside);
      for (size_t axis = 0; axis < counts.size(); ++axis)
        coordinates[axis] =
            inside.Keep(own.index[axis] * counts[axis] + coordinates[axis], types.coordinate);
      return std::pair(coordinates, core::Substitute(analysis_->InDomain(), At(coordinates)));
    };
    return If(ordinary_, ordinary, OneByOne(Product(counts).constant(), place, outside));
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
      return EmitThread(store_, work, registers, views_);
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
      if (cut->steady.begin != 0) test = test && core::GreaterEqual(begin, cut->steady.begin);
      if (cut->steady.end != sizes_[axis])
        test = test && core::GreaterEqual(cut->steady.end, (cell.tile[axis] + 1) * span);
      interior.holds = interior.holds && cut->steady.Contains(analysis_->axes[axis].Value());
    }
    const tir::Expr condition = translator_->Emit(core::Substitute(test, work.types.sizes));
    return tir::If::Make(condition, CutByBlock(cell, interior, level + 1, in_edge, registers),
                         CutByBlock(cell, work, level + 1, true, registers));
  }

  const BlockAnalysis* analysis_;
  Translator* translator_;
  tir::Store store_;
  GpuShape shape_;
  GpuLayout layout_;
  FlatViews views_;
  LocalArrays arrays_;
  core::Facts facts_;
  Exprs sizes_;
  GpuWidths widths_;
  tir::DataType offset_type_;
  Cond ordinary_;
};

}  // namespace

Kernel BuildGpuKernel(const BlockAnalysis& stage, const KernelRegion& region,
                      const GpuShape& shape) {
  const BlockAnalysis analysis = Restrict(stage, region);
  if (std::min({shape.threads, shape.vector_bytes, shape.lanes, shape.rows}) < 1 ||
      (shape.lanes & (shape.lanes - 1)) != 0)
    throw Refusal("its shape needs positive numbers, and a power of two for lanes");
  NestReport report{analysis.site.block().name(), {}, 1};
  GpuLayout layout = PlanGpuLayout(analysis, shape, report);
  return {KernelBuilder(analysis, shape, std::move(layout)).Build(), {report}};
}

}  // namespace padsched
