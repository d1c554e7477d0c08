#include "kernel/gpu/sweep_code.h"

#include "core/checked.h"
#include "core/simplify.h"
#include "kernel/gpu/sweep_outline.h"
#include "lift/refusal.h"
#include "lift/resolver.h"

namespace padsched {
namespace {

using core::Cond;
using core::Expr;

Expr BaseOf(const Span& span, const Exprs& corner) {
  return span.along ? corner[*span.along] * span.reach.scale : 0;
}

// Whether position `i` of a cell is within `bounds`. The whole cell shares a test where it can.
Cond IsWithin(const Expr& first, int64_t i, int64_t count, const core::Interval& bounds) {
  const auto tested = [&](const Expr& end) {
    return first + (core::FloorMod(first - end, count) == 0 ? 0 : i);
  };
  return core::GreaterEqual(tested(bounds.begin), bounds.begin) &&
         core::Less(tested(bounds.end), bounds.end);
}

}  // namespace

// A sweep in one block.
struct SweepWriter::Place {
  const Sweep* sweep;
  const SweepPlan* plan;
  Exprs corner;
  core::Facts facts;
  // The axes along which all of its cells lie in the interior.
  std::vector<std::optional<core::Interval>> interior;
};

struct SweepWriter::Cell {
  ThreadWork work;  // An element is stored if it exists, and its block's box holds it.
  Cond exists;
  bool may_stick_out = false;
};

SweepWriter::SweepWriter(const BoxProgram& program, const BoxPlan& plan, int vector_bytes,
                         Launch& launch)
    : program_(&program),
      plan_(&plan),
      vector_bytes_(vector_bytes),
      launch_(&launch),
      translator_(&launch.translator()),
      slot_(tir::Var::Make("slot", kNarrowIndex)),
      total_slot_(tir::Var::Make("total", kNarrowIndex)) {
  for (size_t i = 0; i < program.sweeps.size(); ++i) {
    for (const Member& member : program.sweeps[i].members) {
      if (member.is_tiled)
        tiles_.emplace(member.output.id(),
                       TileOf{launch.NewTile(member.output, plan.sweeps[i].tile), i});
    }
  }
}

tir::Stmt SweepWriter::Run(size_t number, const Exprs& corner, const Arrays& totals,
                           const Registers& registers) {
  const Sweep& sweep = program_->sweeps[number];
  const SweepPlan& plan = plan_->sweeps[number];
  const std::vector<core::Iterator>& box = program_->sweeps.back().stage.axes;
  Cond in_box;
  for (size_t axis = 0; axis < box.size(); ++axis)
    in_box = in_box && box[axis].range.Contains(corner[axis]);
  Place edge{&sweep, &plan, corner, launch_->version().facts.With(in_box), {}};
  edge.interior.resize(plan.cell.size());
  Place inner = edge;
  Cond is_interior;
  bool gains = false;
  places_.clear();
  for (size_t axis = 0; axis < plan.cell.size(); ++axis) {
    const int64_t count = plan.cells[axis] * plan.cell[axis];
    places_.push_back({translator_->SymbolOf(tir::Var::Make("place", kWideIndex)), {0, count}});
    const core::Interval& all = sweep.stage.axes[axis].range;
    const auto& cut = sweep.stage.cuts[axis];
    const core::Interval bounds = cut ? core::Interval{core::Max(cut->interior.begin, 0),
                                                       core::Min(cut->interior.end, all.end)}
                                      : all;
    const Expr first = BaseOf(sweep.spans[axis], corner) + plan.start[axis];
    const Cond test =
        core::Simplify(bounds.Contains(first) && bounds.Contains(first + count - 1), edge.facts);
    if (edge.facts.With(test).IsContradictory()) continue;
    inner.interior[axis] = bounds;
    is_interior = is_interior && test;
    const bool splits_vectors = axis + 1 == plan.cell.size() && all.end.AsConstant() &&
                                core::FloorMod(all.end - first, plan.cell[axis]) != 0;
    gains |= !test.IsTrue() && (cut || sweep.spans[axis].reach.is_ring || splits_vectors);
  }
  inner.facts = edge.facts.With(is_interior);
  if (is_interior.IsTrue()) return RunCells(inner, totals, registers);
  if (!gains || launch_->version().IsGeneral()) return RunCells(edge, totals, registers);
  const tir::Stmt interior = RunCells(inner, totals, registers);
  return launch_->If(is_interior, interior, RunCells(edge, totals, registers));
}

tir::Stmt SweepWriter::End(const Sweep& sweep, const Exprs& position, const Arrays& totals,
                           const Registers& registers) {
  Cell cell{launch_->PlainWork(sweep.stage.InDomain()), Cond()};
  core::Substitution& at = cell.work.elements.emplace_back().at = At(sweep.stage.axes, position);
  at[translator_->SymbolOf(slot_)] = 0;
  return Compute({&sweep, nullptr, {}, {}, {}}, cell, totals, {}, registers);
}

tir::Stmt SweepWriter::RunCells(const Place& place, const Arrays& totals,
                                const Registers& registers) {
  const Extents& cells = place.plan->cells;
  const int64_t threads = launch_->threads();
  const auto step = [&](const Expr& counter, Registers& outside) {
    const Expr number = outside.Keep(counter * threads + launch_->thread(), kNarrowIndex);
    const Exprs digits =
        Digits(number, {cells.begin(), cells.end()}, {kNarrowIndex, kNarrowIndex, {}}, outside);
    Registers inside = outside.Branch();
    const Cell cell = CellAt(place, digits, inside);
    const Cond has_work = Volume(cells) % threads == 0 ? Cond() : core::Less(number, Volume(cells));
    return launch_->If(has_work && cell.exists,
                       inside.Then(Compute(place, cell, {}, totals, inside.Branch())));
  };
  return launch_->Repeat("step", core::CeilDiv(Volume(cells), threads), registers, step);
}

SweepWriter::Cell SweepWriter::CellAt(const Place& place, const Exprs& digits,
                                      Registers& registers) const {
  const SweepPlan& plan = *place.plan;
  Cell cell{launch_->PlainWork(Cond()), Cond()};
  ThreadWork& work = cell.work;
  work.vectors = {vector_bytes_, launch_->limits().vector_lanes};
  const core::SymbolId total_slot = translator_->SymbolOf(total_slot_);
  work.elements.emplace_back().at[total_slot] = 0;
  const bool is_last = place.sweep == &program_->sweeps.back();
  for (size_t axis = 0; axis < digits.size(); ++axis) {
    const core::Iterator& iterator = place.sweep->stage.axes[axis];
    const Span& span = place.sweep->spans[axis];
    const Expr& size = iterator.range.end;
    const int64_t count = plan.cell[axis];
    const Expr in_span = digits[axis] * count + plan.start[axis];
    const Expr first = BaseOf(span, place.corner) + in_span;
    const Cond is_digit = core::Interval{0, plan.cells[axis]}.Contains(digits[axis]);
    const std::optional<core::Interval>& interior = place.interior[axis];
    const bool wraps = span.reach.is_ring && !interior;
    const Cond touches =
        core::Simplify(core::Interval{1 - count, size}.Contains(first), place.facts.With(is_digit));
    if (!wraps) cell.exists = cell.exists && touches;
    core::Simplifier simplify(place.facts.With(is_digit && (wraps ? Cond() : touches)));
    const auto exists = [&](int64_t i, const core::Interval& bounds) {
      return simplify(IsWithin(first, i, count, bounds));
    };
    const Cond is_after_start = core::GreaterEqual(iterator.Value(), 0);
    const bool starts_inside = wraps || exists(0, {0, first + count}).IsTrue();
    const bool ends_inside = wraps || exists(count - 1, {first, size}).IsTrue();
    cell.may_stick_out |= !starts_inside || !ends_inside;
    work.holds = work.holds && is_digit && (starts_inside ? is_after_start : Cond()) &&
                 (ends_inside ? core::Less(iterator.Value(), size) : Cond()) &&
                 (interior ? interior->Contains(iterator.Value()) : Cond());
    // A ring of whole cells wraps between them.
    const int64_t unit =
        core::FloorMod(first, count) == 0 && core::FloorMod(size, count) == 0 ? count : 1;
    const auto wrapped = [&](int64_t i) {
      const Expr period = core::Max(core::FloorDiv(size, unit), 1);
      const Expr units = core::FloorMod(core::FloorDiv(first + i, unit), period);
      return registers.Keep(units, work.types.coordinate) * unit + (i % unit);
    };
    const core::Interval own{0, span.along ? plan_->box[*span.along] : 1};
    std::vector<Element> refined;
    for (const Element& outer : work.elements) {
      for (int64_t i = 0; i < count; ++i) {
        Element& element = refined.emplace_back(outer);
        element.at[iterator.symbol] = wraps ? wrapped(i) : first + i;
        element.at[places_[axis].symbol] = digits[axis] * count + i;
        if (is_last && !program_->is_reduced[axis])
          element.at[total_slot] = element.at[total_slot] * count + i;
        element.is_stored = element.is_stored && exists(i, iterator.range) &&
                            simplify(IsWithin(in_span, i, count, own));
      }
    }
    work.elements = std::move(refined);
  }
  int64_t slot = 0;
  for (Element& element : work.elements) element.at[translator_->SymbolOf(slot_)] = slot++;
  return cell;
}

tir::Stmt SweepWriter::Compute(const Place& place, const Cell& cell, Arrays values,
                               const Arrays& totals, const Registers& registers) {
  ThreadWork all = cell.work;
  for (Element& element : all.elements) element.is_stored = Cond();
  core::Facts facts = all.size_facts.With(all.holds);
  const std::vector<tir::Stmt> stores =
      tir::StatementsOf(Resolver(*translator_, facts)(place.sweep->stage.body));
  std::vector<tir::Expr> in_tile;
  for (size_t axis = 0; place.plan != nullptr && axis < places_.size(); ++axis) {
    facts = facts.With(places_[axis].InRange());
    const int64_t margin = place.plan->start[axis] - place.plan->tile_start[axis];
    in_tile.push_back(translator_->Emit(places_[axis].Value() + margin, kWideIndex));
  }
  std::vector<tir::Stmt> code;
  std::vector<tir::Store> waiting;
  std::vector<tir::Store> tiled;
  std::vector<tir::Store> kept;
  for (size_t i = 0; i < stores.size(); ++i) {
    const Member& member = place.sweep->members[i];
    const auto store = stores[i].To<tir::Store>();
    const tir::Expr value = Relocated(store.value(), facts, place, cell, values);
    const tir::Buffer array = launch_->arrays().Array("value", member.output.element_type(),
                                                      static_cast<int64_t>(all.elements.size()));
    values.insert_or_assign(member.output.id(), array);
    const tir::Load held = tir::Load::Make(array, {slot_});
    const auto window = value.As<tir::Sum>();
    waiting.push_back(tir::Store::Make(array, {slot_}, window ? window->start() : value));
    if (window) {
      code.push_back(launch_->Emit(std::exchange(waiting, {}), all, registers));
      code.push_back(AddUpWindow(tir::Store::Make(array, {slot_}, held), *window, all, registers));
    }
    if (member.is_tiled)
      tiled.push_back(tir::Store::Make(tiles_.at(member.output.id()).indexed, in_tile, held));
    if (member.is_written) kept.push_back(tir::Store::Make(store.buffer(), store.indices(), held));
    if (!member.total) continue;
    const tir::Load total = tir::Load::Make(totals.at(member.output.id()), {total_slot_});
    kept.push_back(
        tir::Store::Make(total.buffer(), total.indices(), member.total->Combine(total, held)));
  }
  waiting.insert(waiting.end(), tiled.begin(), tiled.end());
  code.push_back(launch_->Emit(waiting, all, registers));
  code.push_back(launch_->Emit(kept, cell.work, registers));
  return tir::Seq::Make(code);
}

// With each load from where its values are: in registers, in a tile, or within a buffer in memory.
tir::Expr SweepWriter::Relocated(const tir::Expr& value, const core::Facts& facts,
                                 const Place& place, const Cell& cell, const Arrays& values) const {
  if (translator_->Lift(value) || translator_->MeaningOf(value).cond) return value;
  const auto inside = [&](const tir::Node& part, const Cond& known) {
    return Relocated(part.To<tir::Expr>(), facts.With(known), place, cell, values);
  };
  if (const auto window = translator_->LiftWindow(value)) {
    const auto sum = value.To<tir::Sum>();
    return sum.With(sum.count(), sum.start(), inside(sum.term(), window->InRange()));
  }
  if (const auto choice = value.As<tir::Choice>(); choice && choice->is_lazy()) {
    const tir::Expr test = choice->condition();
    return tir::Choice::Make(inside(test, Cond()),
                             inside(choice->if_true(), translator_->Implied(test, true)),
                             inside(choice->if_false(), translator_->Implied(test, false)), true);
  }
  const auto moved = tir::MapChildren(value, [&](const tir::Node& part) {
    return tir::Buffer::Matches(part) ? part : tir::Node(inside(part, Cond()));
  });
  const auto load = moved.As<tir::Load>();
  if (!load) return moved.To<tir::Expr>();
  if (const auto held = values.find(load->buffer().id()); held != values.end())
    return tir::Load::Make(held->second, {slot_});
  if (const auto tile = tiles_.find(load->buffer().id()); tile != tiles_.end())
    return FromTile(*load, tile->second, facts, place);
  std::vector<tir::Expr> indices = load->indices();
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (!cell.may_stick_out && translator_->Lift(indices[axis])) continue;
    const auto size = translator_->Lift(load->buffer().shape()[axis]);
    if (!size) throw Refusal("a size of its input is not plain index arithmetic");
    indices[axis] = Clamped(indices[axis], *size, facts);
  }
  return load->WithIndices(indices);
}

tir::Expr SweepWriter::FromTile(const tir::Load& load, const TileOf& tile, const core::Facts& facts,
                                const Place& place) const {
  const SweepPlan& plan = plan_->sweeps[tile.sweep];
  std::vector<tir::Expr> indices = load.indices();
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const Span& span = program_->sweeps[tile.sweep].spans[axis];
    Expr index = translator_->Lift(indices[axis]).value_or(0);
    // In terms of places, the corner of the box cancels, and a ring is not wrapped.
    for (size_t own = 0; span.along && index.IsLinearInSymbols() && own < places_.size(); ++own) {
      const Span& followed = place.sweep->spans[own];
      if (followed.along != span.along) continue;
      const Expr at =
          BaseOf(followed, place.corner) + place.plan->start[own] + places_[own].Value();
      index = core::Substitute(index, {{place.sweep->stage.axes[own].symbol, at}});
    }
    index = index - BaseOf(span, place.corner) - plan.tile_start[axis];
    indices[axis] = Clamped(translator_->Emit(index, kWideIndex), plan.tile[axis], facts);
  }
  return tir::Load::Make(tile.indexed, indices);
}

tir::Expr SweepWriter::Clamped(const tir::Expr& index, const Expr& size,
                               const core::Facts& facts) const {
  const auto lifted = translator_->Lift(index);
  if (!lifted) {
    const tir::DataType dtype = launch_->version().offset;
    const tir::Expr above = tir::Binary::Make(tir::Kind::kMax, tir::Cast(dtype, index), 0);
    return tir::Binary::Make(tir::Kind::kMin, above, translator_->Emit(size - 1, dtype));
  }
  Expr clamped = *lifted;
  if (!facts.Proves(core::GreaterEqual(*lifted, 0))) clamped = core::Max(clamped, 0);
  if (!facts.Proves(core::Less(*lifted, size))) clamped = core::Min(clamped, size - 1);
  return translator_->Emit(clamped, kWideIndex);
}

// All elements of a cell take each tap together, and each takes its terms in the window's order.
// The innermost taps are unrolled, so that adjacent elements share their loads.
tir::Stmt SweepWriter::AddUpWindow(const tir::Store& so_far, const tir::Sum& sum,
                                   const ThreadWork& work, const Registers& registers) {
  const core::SymbolId tap = translator_->SymbolOf(sum.counter());
  const int64_t count = sum.count().AsInt().value_or(0);
  const auto inner = sum.term().As<tir::Sum>();
  const auto at_tap = [&](const Expr& value) {
    ThreadWork moved = work;
    for (Element& element : moved.elements) element.at[tap] = value;
    return moved;
  };
  if (inner && inner->count().AsInt() == 1) {
    const tir::Expr zero = tir::IntConstant(inner->counter().dtype(), 0);
    const tir::Expr term = tir::Replace(inner->term(), {{inner->counter().id(), zero}});
    return AddUpWindow(so_far, sum.With(sum.count(), sum.start(), term), work, registers);
  }
  if (inner) {
    return launch_->Repeat("tap", count, registers, [&](const Expr& counter, Registers& inside) {
      return AddUpWindow(so_far, *inner, at_tap(counter), inside.Branch());
    });
  }
  const auto add = [&](const Expr& first, int64_t taps) {
    const tir::SumForm form = sum.form();
    tir::Expr total = so_far.value();
    for (int64_t i = 0; i < taps; ++i) {
      const tir::Expr next = translator_->Emit(Expr::Symbol(tap) + i, sum.counter().dtype());
      const tir::Expr term = tir::Replace(sum.term(), {{sum.counter().id(), next}});
      total = form.is_total_first ? tir::Binary::Make(form.operation, total, term)
                                  : tir::Binary::Make(form.operation, term, total);
    }
    return launch_->Emit({tir::Store::Make(so_far.buffer(), so_far.indices(), total)},
                         at_tap(first), registers.Branch());
  };
  if (count <= kMostUnrolledTaps) return add(0, count);
  constexpr int64_t kPiece = kMostUnrolledTaps / 2;
  const auto piece = [&](const Expr& counter, Registers&) { return add(counter * kPiece, kPiece); };
  const tir::Stmt pieces = launch_->Repeat("tap", count / kPiece, registers, piece);
  const int64_t rest = count % kPiece;
  return tir::Seq::Make({pieces, rest == 0 ? tir::NoOp() : add(count - rest, rest)});
}

}  // namespace padsched
