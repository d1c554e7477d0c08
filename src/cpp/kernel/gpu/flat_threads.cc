#include "kernel/gpu/flat_threads.h"

#include "core/checked.h"
#include "core/simplify.h"
#include "lift/resolver.h"

namespace padsched {
namespace {

using core::Cond;
using core::Expr;

// The axes of a stage, as rows that are at least a vector long.
struct Rows {
  Rows(const BlockAnalysis& stage, size_t first_axis) : first_row_axis(first_axis) {
    for (size_t axis = 0; axis < stage.axes.size(); ++axis) {
      sizes.push_back(stage.axes[axis].range.end);
      (axis < first_axis ? outer_sizes : row_sizes).push_back(sizes.back());
    }
  }

  size_t first_row_axis;
  Exprs sizes;
  Exprs outer_sizes;
  Exprs row_sizes;
};

// The part of each row that is a copy of adjacent elements, and the threads for the rest.
struct RowInterior {
  tir::Store store;  // As it is there.
  int64_t head = 0;  // The elements before it,
  int64_t tail = 0;  // and after it.
  int64_t edge_threads = kWarp;
  int64_t edge_lanes = 1;
  int64_t threads_per_edge = 1;  // An edge is the end of one row, and the start of the next.
  Cond provided{true};           // That a block has no more edges than threads for them.
};

// Whether the elements of a row read adjacent ones, and `store` uses their place for nothing else.
bool CopiesRow(const tir::Store& store, const BlockAnalysis& stage, const Rows& rows) {
  Translator& translator = *stage.translator;
  const size_t count = rows.row_sizes.size();
  const auto moves = [&](const tir::Node& node) {
    return std::any_of(stage.axes.end() - static_cast<std::ptrdiff_t>(count), stage.axes.end(),
                       [&](const core::Iterator& axis) {
                         return tir::Mentions(node, translator.VarOf(axis.symbol));
                       });
  };
  tir::Replacements without_loads;
  for (const tir::Load& load : tir::Collect<tir::Load>(store.value())) {
    if (!moves(load)) continue;
    const std::vector<tir::Expr> indices = load.indices();
    const std::vector<tir::Expr> shape = load.buffer().shape();
    if (indices.size() < count || !FlatViews(translator).ShapeOf(load.buffer())) return false;
    for (size_t i = 0; i < indices.size(); ++i) {
      auto index = translator.Lift(indices[i]);
      if (!index) return false;
      if (i + count >= indices.size()) {
        const size_t place = i + count - indices.size();
        if (place > 0 && translator.Lift(shape[i]) != rows.row_sizes[place]) return false;
        index = *index - stage.axes[rows.first_row_axis + place].Value();
      }
      if (moves(translator.Emit(*index, kWideIndex))) return false;
    }
    without_loads.emplace(load.id(), tir::Var::Make("loaded", load.dtype()));
  }
  return !without_loads.empty() && !moves(tir::Replace(store.value(), without_loads));
}

// A pad's edges get the smallest vectors with which one warp does for a block. A stencil's get
// words, as each of their elements has several indices to work out.
bool PlanEdges(RowInterior& interior, const Expr& length, const GpuLayout& layout,
               int64_t least_lanes, const GpuShape& shape) {
  const int64_t span = layout.threads * layout.lanes;
  const int64_t margin = interior.head + interior.tail;
  const int64_t vectors = ((margin + layout.lanes - 2) / layout.lanes) + 1;
  const auto fixed = length.AsConstant();
  interior.edge_lanes = shape.is_stencil ? std::min(least_lanes, layout.lanes) : layout.lanes;
  interior.threads_per_edge = vectors * layout.lanes / interior.edge_lanes;
  int64_t shortest = margin + (2 * layout.lanes);
  if (fixed) {
    const int64_t edges = core::CeilDiv(span, std::max<int64_t>(*fixed, 1));
    while (interior.edge_lanes > least_lanes && edges * interior.threads_per_edge * 2 <= kWarp) {
      interior.edge_lanes /= 2;
      interior.threads_per_edge *= 2;
    }
    interior.edge_threads = core::CeilDiv(edges * interior.threads_per_edge, kWarp) * kWarp;
  } else {
    if (interior.threads_per_edge > kWarp) return false;
    shortest = std::max(shortest, core::CeilDiv(span, kWarp / interior.threads_per_edge));
  }
  interior.provided = core::GreaterEqual(length, shortest);
  return !interior.provided.IsFalse() && interior.edge_threads * 2 <= layout.threads &&
         layout.threads + interior.edge_threads <= shape.limits.threads;
}

bool StoresInOrder(const BlockAnalysis& stage, const Rows& rows) {
  return FlatViews(*stage.translator).ShapeOf(stage.body.To<tir::Store>().buffer()) == rows.sizes &&
         StoresAtOwnIterators(stage);
}

std::optional<RowInterior> FindRowInterior(const BlockAnalysis& stage, const Rows& rows,
                                           const GpuShape& shape, const GpuLayout& layout) {
  const core::Iterator& axis = stage.axes[rows.first_row_axis];
  const auto& cut = stage.cuts[rows.first_row_axis];
  const Expr length = Product(rows.row_sizes);
  const bool is_aligned = !cut && core::FloorMod(length, layout.lanes) == 0;
  const core::Interval bounds = cut ? cut->interior : axis.range;
  const auto before = bounds.begin.AsConstant();
  const auto after = (axis.range.end - bounds.end).AsConstant();
  const auto pixel = Product({rows.row_sizes.begin() + 1, rows.row_sizes.end()}).AsConstant();
  if (shape.shifted_lanes == 0 || is_aligned || !before || !after || !pixel ||
      !StoresInOrder(stage, rows))
    return std::nullopt;
  const core::Facts facts = stage.facts.With(stage.InDomain() && bounds.Contains(axis.Value()));
  const auto store = Resolver(*stage.translator, facts)(stage.body).As<tir::Store>();
  if (!store || !CopiesRow(*store, stage, rows)) return std::nullopt;
  // The last word of a load stays within the row.
  RowInterior interior{*store, std::max<int64_t>(*before, 0) * *pixel,
                       (std::max<int64_t>(*after, 0) * *pixel) + kWordBytes - 1};
  const int64_t in_word = std::max(kWordBytes * 8 / store->buffer().element_type().bits(), 1);
  if (!PlanEdges(interior, length, layout, in_word, shape)) return std::nullopt;
  return interior;
}

class FlatBuilder {
 public:
  FlatBuilder(const BlockAnalysis& stage, const Rows& rows, int vector_bytes, Launch& launch)
      : stage_(&stage),
        rows_(&rows),
        store_(stage.body.To<tir::Store>()),
        vector_bytes_(vector_bytes),
        launch_(&launch),
        offset_(launch.version().offset) {
    for (const Expr& size : rows.sizes)
      total_ = total_ * core::Simplify(core::Max(size, 0), stage.facts);
    if (launch.version().is_checked) total_ = Product(rows.sizes);
  }

  tir::Stmt Plain(int64_t lanes, int64_t threads) {
    const Expr units = CeilDiv(total_, lanes);
    threads = std::clamp<int64_t>(units.AsConstant().value_or(threads), 1, threads);
    const Expr blocks = CeilDiv(units, threads);
    const Launch::Block block = launch_->SetGrid(blocks, threads);
    if (units == 0) return tir::NoOp();
    Registers registers = launch_->NewRegisters();
    const Expr unit = registers.Keep(block.number * threads + launch_->thread(), offset_);
    const Cond has_work =
        blocks * threads == units ? Cond() : core::Less(unit * lanes, Total(registers));
    const tir::Stmt work = launch_->If(has_work, AnyVector(unit, lanes, registers.Branch()));
    return launch_->If(block.exists, registers.Then(work));
  }

  // The edge after the last row has a block too.
  tir::Stmt Split(int64_t lanes, int64_t threads, const RowInterior& interior) {
    const Launch::Block block = launch_->SetGrid(core::FloorDiv(total_, threads * lanes) + 1,
                                                 threads + interior.edge_threads);
    const Expr first = block.number * threads;
    const tir::Stmt middle = InteriorVector(first + launch_->thread(), lanes, interior);
    const tir::Stmt edge = EdgeVector(first * lanes, threads, lanes, interior);
    return launch_->If(block.exists,
                       launch_->If(core::Less(launch_->thread(), threads), middle, edge));
  }

 private:
  core::Substitution At(const Exprs& values, size_t first_axis = 0) const {
    return padsched::At(stage_->axes, values, first_axis);
  }

  Expr Total(Registers& registers) const {
    return launch_->version().is_checked ? registers.Keep(total_, offset_) : total_;
  }

  tir::Stmt InteriorVector(const Expr& number, int64_t lanes, const RowInterior& interior) {
    Registers outside = launch_->NewRegisters();
    const Expr unit = outside.Keep(number, offset_);
    const Expr length = Product(rows_->row_sizes);
    const Expr count = outside.Keep(Product(rows_->outer_sizes), offset_);
    // The row is not taken to exist yet.
    const Expr row = outside.Quotient(unit * lanes, length, offset_);
    const Expr start = outside.Keep(unit * lanes - row * outside.Keep(length, offset_), offset_);
    const Cond is_interior = core::Less(row, count) && core::GreaterEqual(start, interior.head) &&
                             core::GreaterEqual(length - interior.tail, start + lanes);
    Registers registers = outside.Branch();
    Cond in_domain;
    for (size_t axis = 0; axis < rows_->first_row_axis; ++axis)
      in_domain = in_domain && stage_->axes[axis].InRange();
    ThreadWork work = launch_->OrdinaryWork(in_domain, vector_bytes_, registers);
    work.vectors.shifts_words_along = start.AsSymbol();
    Exprs at = Digits(row, rows_->outer_sizes, work.types, registers);
    // As the loads are contiguous, the last axis may stand for the whole row.
    at.resize(rows_->sizes.size(), 0);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      at.back() = start + lane;
      Element& element = work.elements.emplace_back();
      element.at = At(at);
      element.offset = unit * lanes + lane;
    }
    return outside.Then(launch_->If(is_interior, launch_->Emit({interior.store}, work, registers)));
  }

  // A block has the edges before the rows that start in its `threads` vectors, from `first` on.
  tir::Stmt EdgeVector(const Expr& first, int64_t threads, int64_t lanes,
                       const RowInterior& interior) {
    Registers registers = launch_->NewRegisters();
    const Expr length = Product(rows_->row_sizes);
    const Expr count = Product(rows_->outer_sizes);
    const Exprs place = Digits(launch_->thread() - threads, {kWarp, interior.threads_per_edge},
                               {kNarrowIndex, kNarrowIndex, {}}, registers);
    const Expr first_row = registers.Keep(
        registers.Quotient(core::Max(first - 1, 0), length, offset_) + core::Min(first, 1),
        offset_);
    const Expr row = registers.Keep(core::Min(first_row + place[0], count), offset_);
    const Expr edge = registers.Keep(row * registers.Keep(length, offset_), offset_);
    // Before the first row there is nothing.
    const Expr vector =
        registers.Keep(core::TruncDiv(core::Max(edge - interior.tail, 0), lanes), offset_);
    const int64_t parts = lanes / interior.edge_lanes;
    const Expr unit = registers.Keep(vector * parts + place[1], offset_);
    const Cond has_work =
        core::GreaterEqual(count, first_row + place[0]) &&
        core::Less(edge, first + threads * lanes) &&
        core::Less((vector + core::TruncDiv(place[1], parts)) * lanes, edge + interior.head) &&
        core::Less(unit * interior.edge_lanes, Total(registers));
    return registers.Then(
        launch_->If(has_work, AnyVector(unit, interior.edge_lanes, registers.Branch())));
  }

  tir::Stmt AnyVector(const Expr& unit, int64_t lanes, Registers registers) {
    const Expr first = unit * lanes;
    const Expr total = launch_->version().is_checked ? Total(registers) : Product(rows_->sizes);
    const Cond is_whole = core::FloorMod(Product(rows_->sizes), lanes) == 0
                              ? Cond()
                              : core::GreaterEqual(total, first + lanes);
    const Cond is_ordinary = launch_->version().ordinary && is_whole;
    if (is_ordinary.IsTrue()) return WholeVector(unit, lanes, registers);
    const auto one_by_one = [&](const Expr& number, Registers& inside) {
      ThreadWork work = launch_->PlainWork(stage_->InDomain());
      work.elements.emplace_back().at =
          At(Digits(first + number, rows_->sizes, work.types, inside));
      return launch_->If(core::Less(first + number, total),
                         launch_->Emit({store_}, work, inside.Branch()));
    };
    const tir::Stmt whole =
        is_ordinary.IsFalse() ? tir::NoOp() : WholeVector(unit, lanes, registers);
    return launch_->If(is_ordinary, whole,
                       launch_->Repeat("element", lanes, registers, one_by_one));
  }

  tir::Stmt WholeVector(const Expr& unit, int64_t lanes, Registers registers) {
    ThreadWork work = launch_->OrdinaryWork(stage_->InDomain(), vector_bytes_, registers);
    const IndexTypes& types = work.types;
    const IndexTypes in_row{types.coordinate, types.coordinate, {}};
    const Expr length = core::Substitute(Product(rows_->row_sizes), types.sizes);
    const Expr rows = Product(rows_->outer_sizes);
    const bool is_aligned = core::FloorMod(length, lanes) == 0;
    // Counting aligned rows in vectors keeps their alignment in sight.
    Exprs start =
        is_aligned
            ? Digits(unit, {rows, core::FloorDiv(length, lanes)}, {offset_, offset_, {}}, registers)
            : Digits(unit * lanes, {rows, length}, {offset_, offset_, {}}, registers);
    start[1] = rows == 1 && !is_aligned
                   ? registers.Keep(unit, types.coordinate) * lanes
                   : registers.Keep(start[1], types.coordinate) * (is_aligned ? lanes : 1);
    const bool may_wrap = !is_aligned && rows != 1;
    const Exprs outer = Digits(start[0], rows_->outer_sizes, types, registers);
    const core::Substitution next_row =
        may_wrap ? At(NextRow(start[0], outer, types, registers)) : core::Substitution();
    Exprs row_sizes = rows_->row_sizes;
    for (Expr& size : row_sizes) size = core::Substitute(size, types.sizes);
    const bool is_in_order = StoresInOrder(*stage_, *rows_);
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
          rows_->first_row_axis);
      element.at.merge(At(outer));
      if (is_in_order) element.offset = unit * lanes + lane;
      work.elements.push_back(element);
    }
    return launch_->Emit({store_}, work, registers);
  }

  // A carry is cheaper than a second division by a symbolic size.
  Exprs NextRow(const Expr& row, const Exprs& outer, const IndexTypes& types,
                Registers& registers) const {
    Exprs sizes = rows_->outer_sizes;
    if (sizes.size() == 1 || sizes.back().AsConstant())
      return Digits(row + 1, sizes, types, registers);
    const Cond carries =
        core::GreaterEqual(outer.back() + 1, core::Substitute(sizes.back(), types.sizes));
    const Expr planes = registers.Quotient(row, sizes.back(), types.offset);
    sizes.pop_back();
    Exprs next = Digits(planes + core::Select(carries, 1, 0), sizes, types, registers);
    next.push_back(registers.Keep(core::Select(carries, 0, outer.back() + 1), types.coordinate));
    return next;
  }

  const BlockAnalysis* stage_;
  const Rows* rows_;
  tir::Store store_;
  int vector_bytes_;
  Launch* launch_;
  tir::DataType offset_;
  Expr total_ = 1;
};

}  // namespace

bool ShiftsWords(const BlockAnalysis& stage, const GpuShape& shape, const GpuLayout& layout) {
  return FindRowInterior(stage, Rows(stage, layout.first_row_axis), shape, layout).has_value();
}

tir::Stmt LaunchFlatThreads(const BlockAnalysis& stage, const GpuShape& shape,
                            const GpuLayout& layout, const std::function<tir::Stmt()>& otherwise) {
  const Rows rows(stage, layout.first_row_axis);
  const std::optional<RowInterior> interior = FindRowInterior(stage, rows, shape, layout);
  GpuSizes sizes{{&stage},
                 Product(rows.row_sizes),
                 HasOrdinarySizes(stage),
                 interior ? interior->provided : Cond()};
  if (rows.first_row_axis > 0)
    sizes.ordinary = sizes.ordinary && core::GreaterEqual(sizes.row_length, layout.lanes);
  const auto build = [&](Launch& launch) {
    FlatBuilder builder(stage, rows, shape.vector_bytes, launch);
    const GpuVersion& version = launch.version();
    const bool is_split = interior && version.ordinary.IsTrue() && Product(rows.sizes) != 0 &&
                          (version.is_checked || interior->provided.IsTrue());
    return is_split ? builder.Split(layout.lanes, layout.threads, *interior)
                    : builder.Plain(layout.lanes, layout.threads);
  };
  return LaunchVersions(sizes, shape.limits, build, otherwise);
}

}  // namespace padsched
