#include "kernel/gpu/sweep_outline.h"

#include "core/checked.h"
#include "core/simplify.h"
#include "tir/sum.h"
#include "tir/walk.h"

namespace padsched {
namespace {

// More of any in one cell would run out of registers.
constexpr int64_t kMostValues = 96;
constexpr int64_t kMostLoadsOfBuffer = 80;
constexpr double kMostCellSlots = 2400;
// An axis this short is a pixel's channels, and that many pixels fill whole words.
constexpr int64_t kMostChannels = 3;
constexpr int64_t kPixels = 4;

// False if `known` cannot hold `added` too.
bool Join(Footprint& known, const Footprint& added) {
  if (!known.buffer.SameAs(added.buffer)) return false;
  auto joined = known.steps;
  for (size_t axis = 0; axis < joined.size(); ++axis) {
    auto& own = joined[axis];
    const auto& other = added.steps[axis];
    if (!own && !other) continue;
    if (!own || !other || own->first != other->first) return false;
    const auto reach = own->second.Joined(other->second);
    if (!reach) return false;
    own->second = *reach;
  }
  known.steps = std::move(joined);
  return true;
}

std::optional<size_t> SweepOf(const tir::Buffer& buffer, const BoxProgram& program) {
  for (size_t i = 0; i < program.sweeps.size(); ++i) {
    for (const Member& member : program.sweeps[i].members) {
      if (member.output.SameAs(buffer)) return i;
    }
  }
  return std::nullopt;
}

std::vector<Footprint> FootprintsOf(const BoxProgram& program, size_t sweep) {
  const BlockAnalysis& stage = program.sweeps[sweep].stage;
  core::Simplifier in_interior(InInterior(stage));
  std::map<core::Expr, std::optional<std::pair<size_t, Reach>>, core::StructuralOrder> steps;
  std::vector<Footprint> found;
  for (size_t i = 0; i < stage.survey.buffers.size(); ++i) {
    Footprint read{stage.survey.buffers[i], {}, SweepOf(stage.survey.buffers[i], program)};
    if (read.sweep == sweep) continue;
    for (const auto& index : stage.survey.nest.accesses[i].indices) {
      const auto [step, is_new] = steps.try_emplace(index.value_or(0));
      if (is_new) step->second = FindStep(in_interior(step->first), stage);
      read.steps.push_back(step->second);
    }
    const auto joins = [&read](Footprint& known) { return Join(known, read); };
    if (std::none_of(found.begin(), found.end(), joins)) found.push_back(read);
  }
  return found;
}

// For one position, with at most `most_taps` of each axis of a window. Two nodes make about one.
double SlotsOf(const tir::Node& value, Translator& translator, int64_t most_taps) {
  double slots = 0;
  tir::Walk(value, [&](const tir::Node& node) {
    const auto expr = node.As<tir::Expr>();
    if (!expr) return true;
    if (const auto sum = node.As<tir::Sum>()) {
      const bool is_rolled = most_taps != INT64_MAX && tir::Sum::Matches(sum->term());
      const int64_t taps = std::min(sum->count().AsInt().value_or(1), is_rolled ? 1 : most_taps);
      slots += static_cast<double>(taps) * (SlotsOf(sum->term(), translator, most_taps) + 0.5);
      return false;
    }
    if (translator.Lift(*expr) || translator.MeaningOf(*expr).cond) return false;
    slots += 0.5;
    return !tir::Load::Matches(node);
  });
  return slots;
}

// Scalars in memory are coalesced only if adjacent threads take them, or if taps share the loads.
int64_t PlanColumns(const Sweep& sweep, Outline& outline, int64_t lanes, bool has_rows) {
  const auto whole = [](const core::Expr& size, int64_t most) {
    return std::gcd(size.AsConstant().value_or(1), most);
  };
  const core::Expr& size = outline.sizes[outline.column];
  const auto is_written = std::mem_fn(&Member::is_written);
  if (std::any_of(sweep.members.begin(), sweep.members.end(), is_written))
    return has_rows ? whole(size, lanes) : lanes;
  int64_t columns = lanes;
  for (const Footprint& read : outline.reads) {
    for (size_t axis = 0; !read.sweep && axis < read.steps.size(); ++axis) {
      const auto& step = read.steps[axis];
      if (!step || step->first != outline.column) continue;
      outline.shift = core::FloorQuotient(step->second.first + step->second.last, 2);
      const auto length = sweep.stage.translator->Lift(read.buffer.shape()[axis]);
      if (has_rows && HaloOf(outline, outline.column) < lanes)
        columns = whole(length.value_or(1), columns);
    }
  }
  return std::min(columns, core::CeilDiv(size.AsConstant().value_or(columns), 2) * 2);
}

// The most elements of one buffer that the taps of a cell span.
int64_t LoadsOfCell(const Outline& outline) {
  int64_t most = 0;
  for (const Footprint& read : outline.reads) {
    int64_t loads = 1;
    for (const auto& step : read.steps)
      loads *= step ? step->second.Over(0, outline.cell[step->first]).Extent().constant() : 1;
    most = std::max(most, loads);
  }
  return most;
}

void PlanCell(const Sweep& sweep, Outline& outline, const GpuShape& shape, bool is_last) {
  const auto size_of = [&](size_t axis) {
    return outline.sizes[axis].AsConstant().value_or(INT32_MAX);
  };
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < outline.sizes.size(); ++axis) {
    if (size_of(axis) > 1) axes.push_back(axis);
  }
  Extents& cell = outline.cell = Extents(outline.sizes.size(), 1);
  if (axes.empty() || shape.lanes * shape.rows == 1) return;
  const double slots = SlotsOf(sweep.stage.body, *sweep.stage.translator, kMostUnrolledTaps);
  const int64_t most = std::min(kMostValues / static_cast<int64_t>(sweep.members.size()),
                                static_cast<int64_t>(kMostCellSlots / std::max(slots, 1.0)));
  int64_t lanes = shape.lanes;
  if (axes.size() > 1 && size_of(axes.back()) <= kMostChannels) {
    const bool joins =
        size_of(axes[axes.size() - 2]) % kPixels == 0 && size_of(axes.back()) * kPixels <= most;
    if (joins) cell[axes.back()] = size_of(axes.back());
    lanes = joins ? kPixels : 1;
    axes.pop_back();
  }
  while (lanes > std::max<int64_t>(most, 1)) lanes /= 2;
  outline.column = axes.back();
  axes.pop_back();
  cell[outline.column] = PlanColumns(sweep, outline, lanes, !axes.empty());
  if (axes.empty()) return;
  const size_t row = *std::max_element(axes.rbegin(), axes.rend(), [&](size_t a, size_t b) {
    return HaloOf(outline, a) < HaloOf(outline, b);
  });
  int64_t rows = int64_t{shape.rows} * (Volume(cell) == 1 ? 2 : 1);
  // An earlier sweep rounds its span up to whole cells, and should lose little by that.
  if (!is_last && HaloOf(outline, row) == 0) rows = core::CeilDiv(rows, 2);
  while (rows > 1 && rows * Volume(cell) > most) rows /= 2;
  cell[row] = std::min(rows, size_of(row));
  // A window that stays a loop holds one row of its taps at a time.
  if (tir::Collect<tir::Sum>(sweep.stage.body).empty() && cell[row] > 2 &&
      LoadsOfCell(outline) > kMostLoadsOfBuffer)
    cell[row] /= 2;
}

}  // namespace

Outline OutlineOf(const BoxProgram& program, size_t sweep, const GpuShape& shape) {
  const BlockAnalysis& stage = program.sweeps[sweep].stage;
  const double slots = SlotsOf(stage.body, *stage.translator, INT64_MAX);
  Outline outline{ExtentsOf(stage), FootprintsOf(program, sweep), slots + 2, {}};
  PlanCell(program.sweeps[sweep], outline, shape, sweep + 1 == program.sweeps.size());
  return outline;
}

int64_t HaloOf(const Outline& outline, size_t axis) {
  int64_t halo = 0;
  for (const Footprint& read : outline.reads) {
    for (const auto& step : read.steps) {
      if (step && step->first == axis)
        halo = std::max(halo, step->second.last - step->second.first);
    }
  }
  return halo;
}

}  // namespace padsched
