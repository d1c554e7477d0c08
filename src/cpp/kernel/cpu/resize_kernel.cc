#include "kernel/cpu/resize_kernel.h"

#include <algorithm>

#include "analysis/chain.h"
#include "analysis/gathers.h"
#include "kernel/cpu/loop_writer.h"
#include "kernel/cpu/parallel_band.h"
#include "kernel/cpu/vector_rows.h"
#include "lift/refusal.h"
#include "tir/scratch.h"
#include "workarounds/allocations.h"

namespace padsched {
namespace {

using tir::Kind;

// A task starts with no lines, so it takes enough rows to pay for the first ones.
constexpr int64_t kFewestTaskRows = 16;
constexpr int64_t kFewestLanes = 4;
constexpr int kFewestUses = 3;

bool CanBeStored(const tir::Expr& value) {
  const tir::DataType dtype = value.dtype();
  return dtype.IsIndex() || dtype == tir::DataType::Float(32) || dtype == tir::DataType::Float(64);
}

// Whether `value` uses `entry`, and only as a whole index.
bool IsOnlyAnIndex(const tir::Load& entry, const tir::Expr& value) {
  bool is_operand = value.SameAs(entry);
  tir::Walk(value, [&](const tir::Node& node) {
    tir::ForEachChild(node, [&](const tir::Node& child) {
      is_operand |= child.SameAs(entry) && !tir::Load::Matches(node);
    });
    return true;
  });
  return !is_operand && tir::Mentions(value, entry);
}

class ResizeBuilder {
 public:
  ResizeBuilder(const BlockAnalysis& stage, const ResizeShape& shape)
      : stage_(&stage),
        shape_(shape),
        write_(*stage.translator),
        resized_(CheckResizeKernel(stage)),
        row_axis_(resized_[0]),
        store_(WithTables(stage.body).To<tir::Store>()) {
    for (size_t axis = row_axis_ + 1; axis < stage.axes.size(); ++axis) {
      line_place_ = line_place_ * stage.axes[axis].range.end + stage.axes[axis].Value();
      line_size_ = line_size_ * stage.axes[axis].range.end;
    }
  }

  Kernel Build() {
    if (resized_.size() > 1) FindLines(store_.value());
    // With whole vectors of channels, to store a line costs more than two taps do.
    if (Channels() >= shape_.lanes && rows_needed_.size() <= 2) rows_needed_.clear();
    const int64_t row_elements = std::max<int64_t>(stage_->interior.Sample(line_size_), 1);
    const int64_t chunk = std::max(shape_.task_elements / row_elements, kFewestTaskRows);
    std::vector<tir::For> loops = Loops(0, row_axis_ + 1);
    if (shape_.task_elements > 0)
      loops = MarkParallelBand(loops, row_axis_, chunk, write_.translator());
    const tir::For rows = loops.back();
    loops.pop_back();
    const tir::Stmt task = rows_needed_.empty() ? rows.WithBody(AlongLine(store_)) : Task(rows);

    std::vector<tir::Stmt> code;
    std::vector<tir::Buffer> buffers;
    for (const size_t axis : resized_) {
      std::vector<tir::Stmt> entries;
      for (const Table& table : tables_) {
        if (table.axis != axis) continue;
        buffers.push_back(table.entry.buffer());
        entries.push_back(tir::Store::Make(buffers.back(), table.entry.indices(), table.value));
      }
      code.push_back(
          tir::Duplicate(tir::WrapInLoops(Loops(axis, axis + 1), tir::Seq::Make(entries))));
    }
    code.push_back(FuseParallelBand(tir::WithZeroBasedLoops(tir::WrapInLoops(loops, task)),
                                    write_.translator()));
    return {tir::Duplicate(WithOwnBuffers(buffers, tir::Seq::Make(code))), {}};
  }

 private:
  struct Table {
    size_t axis;
    tir::Expr value;
    tir::Load entry;  // At the axis's iterator.
  };

  std::vector<tir::For> Loops(size_t first, size_t end) const {
    const std::vector<tir::For> all = PlainLoops(*stage_);
    return {all.begin() + static_cast<std::ptrdiff_t>(first),
            all.begin() + static_cast<std::ptrdiff_t>(end)};
  }

  // The size of the last axis, if that is fixed and is not resized.
  int64_t Channels() const {
    if (resized_.back() + 1 == stage_->axes.size()) return 0;
    return stage_->axes.back().range.end.AsConstant().value_or(0);
  }

  tir::Stmt AlongLine(const tir::Stmt& store) const {
    std::vector<tir::For> loops = Loops(row_axis_ + 1, stage_->axes.size());
    if (Channels() < kFewestLanes || shape_.lanes == 1)
      return tir::Duplicate(tir::WrapInLoops(loops, store));
    const tir::Stmt pixel = InVectors(loops.back().WithBody(store));
    loops.pop_back();
    return tir::Duplicate(tir::WrapInLoops(loops, pixel));
  }

  // LLVM would unroll the channels, and then gather each from 16 pixels.
  tir::Stmt InVectors(const tir::For& channels) const {
    Translator& translator = write_.translator();
    tir::HiddenIntegers hidden("sources");
    std::vector<tir::Stmt> code;
    tir::Replacements names;
    const std::vector<tir::Buffer> inputs = tir::Collect<tir::Buffer>(stage_->body);
    for (const tir::Load& load : tir::Collect<tir::Load>(channels)) {
      if (!load.dtype().IsIndex() || tir::Contains(inputs, load.buffer())) continue;
      const tir::Var name = tir::Var::Make("source", load.dtype());
      code.push_back(hidden.Define(name, load));
      names.emplace(load.id(), name);
    }
    FlatViews views(translator);
    const tir::Stmt rows = VectorizeRows(tir::Replace(channels, names), 1,
                                         Scope::AtTopOf(stage_->site.function, translator),
                                         {shape_.lanes}, views, translator);
    code.push_back(views.Declare(rows));
    return hidden.Declare(tir::Seq::Make(code));
  }

  tir::Buffer Array(const std::string& name, tir::DataType dtype, const core::Expr& size) const {
    return tir::Buffer::Global(name, dtype, 1).Reshaped(name, {write_(size)});
  }

  tir::Node WithTables(const tir::Node& node) {
    const auto value = node.As<tir::Expr>();
    const bool is_entry = value && CanBeStored(*value) && IsOfOneCoordinate(*value, *stage_);
    const size_t axis = is_entry ? AxesIn(node, *stage_)[0] : 0;
    if (!value || !is_entry || std::count(resized_.begin(), resized_.end(), axis) == 0)
      return tir::MapChildren(node, [this](const tir::Node& child) { return WithTables(child); });
    for (const Table& table : tables_) {
      if (tir::StructurallyEqual(table.value, node)) return table.entry;
    }
    const core::Iterator& along = stage_->axes[axis];
    const tir::Buffer buffer = Array("table", value->dtype(), along.range.end + 1);
    tables_.push_back({axis, *value, tir::Load::Make(buffer, {write_(along.Value())})});
    return tables_.back().entry;
  }

  // The one entry through which `value` depends on the row, if that is the index of a source row.
  std::optional<tir::Load> SourceRowOf(const tir::Expr& value) const {
    for (const Table& table : tables_) {
      if (table.axis != row_axis_ || !IsOnlyAnIndex(table.entry, value)) continue;
      const std::vector<size_t> rest = AxesIn(AtAnyRow(value, table.entry), *stage_);
      if (std::count(rest.begin(), rest.end(), row_axis_) == 0) return table.entry;
    }
    return std::nullopt;
  }

  tir::Expr AtAnyRow(const tir::Expr& value, const tir::Load& row) const {
    return tir::Replace(value, {{row.id(), any_row_}});
  }

  tir::Expr Line() const { return AtAnyRow(rows_needed_[0].first, rows_needed_[0].second); }

  // What a guard protects stays in its place, and so does a line unlike the first.
  void FindLines(const tir::Expr& value) {
    if (tir::Choice::Matches(value)) return;
    const bool is_data = CanBeStored(value) && value.dtype().IsFloat();
    const auto row = is_data ? SourceRowOf(value) : std::nullopt;
    if (!row) {
      tir::ForEachChild(value, [this](const tir::Node& child) {
        if (tir::IsExpr(child)) FindLines(child.To<tir::Expr>());
      });
      return;
    }
    if (rows_needed_.empty() || tir::StructurallyEqual(Line(), AtAnyRow(value, *row)))
      rows_needed_.push_back({value, *row});
  }

  // There is a slot for each line that a row needs. A new line takes one that the row can spare.
  tir::Stmt Task(const tir::For& rows) const {
    const auto count = static_cast<int64_t>(rows_needed_.size());
    const tir::Expr line = Line();
    const tir::Buffer lines = Array("lines", line.dtype(), line_size_ * count + 1);
    const tir::Buffer wanted = Array("wanted", tir::kInt64, count);
    const tir::Buffer held = Array("held", tir::kInt64, count);
    const tir::Buffer slots = Array("slots", tir::kInt64, count);
    const auto at = [this](const tir::Buffer& buffer, const core::Expr& index) {
      return tir::Load::Make(buffer, {write_(index)});
    };
    const auto place = [&](const core::Expr& tap) {
      const tir::Expr start = tir::Binary::Make(Kind::kMul, at(slots, tap), write_(line_size_));
      return tir::Binary::Make(Kind::kAdd, start, write_(line_place_));
    };

    std::vector<tir::Stmt> start;
    std::vector<tir::Stmt> in_row;
    tir::Replacements kept;
    for (int64_t i = 0; i < count; ++i) {
      const auto& [value, row] = rows_needed_[i];
      start.push_back(tir::Store::Make(held, {write_(i)}, write_(INT64_MIN / 2)));
      in_row.push_back(tir::Store::Make(wanted, {write_(i)}, tir::Cast(tir::kInt64, row)));
      kept.emplace(value.id(), tir::Load::Make(lines, {place(i)}));
    }
    const core::Iterator tap = write_.Counter("tap", count);
    const tir::Expr row = at(wanted, tap.Value());
    const auto is_held = [&](int64_t slot, const tir::Expr& source) {
      return tir::Binary::Make(Kind::kEqual, at(held, slot), source);
    };
    tir::Expr slot = write_(0);
    for (int64_t i = 1; i < count; ++i) {
      tir::Expr is_needed = tir::BoolConstant(false);
      for (int64_t j = 0; j < count; ++j) is_needed = tir::Or(is_needed, is_held(i, at(wanted, j)));
      slot = tir::Choice::Make(is_needed, slot, write_(i), /*lazy=*/false);
    }
    for (int64_t i = 0; i < count; ++i)
      slot = tir::Choice::Make(is_held(i, row), write_(i), slot, /*lazy=*/false);
    const tir::Load holder = tir::Load::Make(held, {at(slots, tap.Value())});
    const tir::Expr fresh = tir::Replace(line, {{any_row_.id(), row}});
    const tir::Stmt fill =
        tir::Seq::Make({tir::Store::Make(held, holder.indices(), row),
                        AlongLine(tir::Store::Make(lines, {place(tap.Value())}, fresh))});
    in_row.push_back(write_.Loops(
        {tap},
        tir::Seq::Make({tir::Store::Make(slots, {write_(tap.Value())}, slot),
                        tir::If::Make(tir::Binary::Make(Kind::kNotEqual, holder, row), fill)})));
    in_row.push_back(AlongLine(tir::Replace(store_, kept)));
    start.push_back(rows.WithBody(tir::Seq::Make(in_row)));
    return WithOwnBuffers({lines, wanted, held, slots}, tir::Seq::Make(start));
  }

  const BlockAnalysis* stage_;
  ResizeShape shape_;
  LoopWriter write_;
  std::vector<size_t> resized_;
  size_t row_axis_;
  std::vector<Table> tables_;
  tir::Store store_;
  core::Expr line_place_ = 0;
  core::Expr line_size_ = 1;
  tir::Var any_row_ = tir::Var::Make("row", tir::kInt64);
  std::vector<std::pair<tir::Expr, tir::Load>> rows_needed_;  // Each use of a line, and its row.
};

}  // namespace

std::vector<size_t> CheckResizeKernel(const BlockAnalysis& stage) {
  CheckPlainStage(stage);
  if (!tir::DefinitionsUnder(stage.body).empty()) throw Refusal("it names values with `let`");
  for (const tir::Binary& operation : tir::Collect<tir::Binary>(stage.body)) {
    if (tir::IsDivision(operation.kind()) && operation.dtype().IsInteger() &&
        !operation.b().AsInt())
      throw Refusal("a table would take a division out of its guard");
  }
  std::vector<size_t> axes = ResizedAxes(stage);
  if (axes.empty()) throw Refusal("it is no resize");
  double uses = 1;
  for (size_t i = 0; i < stage.axes.size(); ++i) {
    if (i != axes.back())
      uses *= static_cast<double>(stage.interior.Sample(stage.axes[i].range.end));
  }
  if (uses < kFewestUses) throw Refusal("too few outputs would share each entry of a table");
  return axes;
}

Kernel BuildResizeKernel(const BlockAnalysis& stage, const ResizeShape& shape) {
  return ResizeBuilder(stage, shape).Build();
}

}  // namespace padsched
