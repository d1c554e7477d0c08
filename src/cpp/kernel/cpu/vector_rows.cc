// A row of 56 pixels with a boundary of 1, in steps of 16 pixels, becomes
//
//   [0, 16)             an edge step, whose loads are shuffled
//   [16, 32), [32, 48)  the interior's loop
//   [40, 56)            an edge step, moved inward to end with the row
//
// A pixel is one iteration of the row's loop, and is several elements if that holds channels.
// A row of symbolic length takes the widest step that it has room for, tested at run time, and has
// no loop if it is short. Edges
// that are wide, or of symbolic width, become rows of their own. Whatever cannot be vectorized is
// cut into scalar loops.
#include "kernel/cpu/vector_rows.h"

#include <algorithm>
#include <numeric>

#include "core/checked.h"
#include "kernel/cpu/cold_loops.h"
#include "lift/directives.h"
#include "lift/resolver.h"

namespace padsched {
namespace {

using core::CeilDiv;
// An edge of more steps than this is a loop of its own.
constexpr int64_t kMostEdgeSteps = 2;
// How many widths a row of symbolic length chooses from, each half the last.
constexpr int kWidthsTried = 3;
constexpr size_t kManyLoads = 24;

constexpr tir::DataType kPositionType = tir::DataType::Int(64);

// The fewest pixels that fill whole vectors, unless one pixel alone takes several.
int64_t PixelsPerStep(int64_t channels, const RowShape& shape) {
  return channels >= shape.lanes ? shape.wide_pixels
                                 : shape.lanes / std::gcd<int64_t>(shape.lanes, channels);
}

// The length from which it no longer depends on the length which lanes lie in an edge.
int64_t ShortestRegularRow(int64_t before, int64_t after, int64_t step) {
  const int64_t head = (CeilDiv(before, step) * step) + after;
  const int64_t tail = (std::max<int64_t>(CeilDiv(after, step), 1) * step) + before;
  return std::max(head, tail);
}

// Where each vector of a step starts. The same channels of adjacent pixels come together, as they
// share their weights and most of their loads.
std::vector<int64_t> VectorStarts(int64_t pixels, int64_t channels, int64_t width) {
  const int64_t run = channels >= width ? channels : pixels * channels;
  std::vector<int64_t> starts;
  for (int64_t next = 0; next < run; next += width) {
    for (int64_t base = 0; base < pixels * channels; base += run)
      starts.push_back(base + std::min(next, run - width));
  }
  return starts;
}

// Whether it takes the same steps in each period, as `w // 2` and `w % 3` do.
bool Repeats(const core::Expr& value, const core::Iterator& pixels) {
  constexpr int64_t kCommonPeriod = 48;
  const core::Expr later =
      core::Substitute(value, {{pixels.symbol, pixels.Value() + kCommonPeriod}});
  return !(core::WithoutWholePeriods(later) - core::WithoutWholePeriods(value))
              .DependsOn(pixels.symbol);
}

// One row, or several adjacent ones that are computed together.
struct Row {
  core::Iterator pixels;
  std::vector<core::Substitution>
      channels;                            // The inner loops' values, for each element of a pixel.
  std::vector<core::Substitution> copies;  // The enclosing loop's value, for each of the rows.
  tir::For loop;
};

class RowEmitter {
 public:
  RowEmitter(size_t row_loops, const RowShape& shape, FlatViews& views, Translator& translator)
      : row_loops_(row_loops), shape_(shape), views_(&views), translator_(&translator) {}

  tir::Stmt Visit(const tir::Stmt& stmt, const Scope& scope) {
    const auto loop = stmt.As<tir::For>();
    const auto iterator = loop ? translator_->LiftLoop(*loop) : std::nullopt;
    if (loop && loop->annotations().Has(kEdgesKey)) {
      RowShape singly = shape_;
      singly.rows_per_step = 1;
      RowEmitter edges(row_loops_, singly, *views_, *translator_);
      return loop->WithBody(edges.Visit(loop->body(), scope));
    }
    if (loop && iterator) {
      if (IsRow(*loop)) return EmitRow(*loop, {{}}, scope);
      if (IsRow(loop->body()) && loop->loop_kind() == tir::LoopKind::kSerial)
        return EmitRows(*loop, *iterator, scope);
      return loop->WithBody(Visit(loop->body(), scope.Inside(*iterator)));
    }
    return tir::Rebuild(stmt,
                        [&](const tir::Node& child) -> tir::Node {
                          return tir::IsExpr(child) ? child : Visit(child.To<tir::Stmt>(), scope);
                        })
        .To<tir::Stmt>();
  }

 private:
  bool IsRow(const tir::Stmt& stmt) const {
    return tir::For::Matches(stmt) && tir::LoopsUnder(stmt).size() == row_loops_;
  }

  tir::Stmt Loop(const tir::Var& var, const core::Interval& range, const tir::Stmt& body) const {
    return tir::For::Make(var, translator_->Emit(range.begin, var.dtype()),
                          translator_->Emit(range.Extent(), var.dtype()), tir::LoopKind::kSerial,
                          body);
  }

  core::Iterator Counter(const std::string& name, const core::Expr& count) {
    return {translator_->SymbolOf(tir::Var::Make(name, kPositionType)), {0, count}};
  }

  // The loop inside each branch of the tests on the row's length, so that no row repeats them.
  tir::Stmt LoopInsideTests(const tir::Var& var, const core::Interval& range,
                            const tir::Stmt& body) const {
    const auto test = body.As<tir::If>();
    if (!test || tir::Mentions(test->condition(), var))
      return tir::Duplicate(Loop(var, range, body));
    std::optional<tir::Stmt> otherwise = test->else_case();
    if (otherwise) otherwise = LoopInsideTests(var, range, *otherwise);
    return tir::If::Make(test->condition(), LoopInsideTests(var, range, test->then_case()),
                         otherwise);
  }

  // The rows in groups, if they are long enough for the widest step, and the rest one by one.
  tir::Stmt EmitRows(const tir::For& loop, const core::Iterator& rows, const Scope& scope) {
    const auto row = loop.body().To<tir::For>();
    const int64_t group = shape_.rows_per_step;
    const core::Expr count = core::Simplify(core::Max(rows.range.Extent(), 0), scope.facts);
    const auto singly = [&](const core::Interval& range) {
      if (scope.facts.Proves(core::GreaterEqual(0, range.Extent()))) return tir::NoOp();
      return LoopInsideTests(loop.var(), range, EmitRow(row, {{}}, scope.Inside(rows)));
    };
    if (group == 1 || scope.facts.Proves(core::Less(count, group))) return singly(rows.range);

    core::Iterator groups = Counter(loop.var().name() + "_group", core::FloorDiv(count, group));
    std::vector<core::Substitution> copies;
    for (int64_t i = 0; i < group; ++i)
      copies.push_back({{rows.symbol, rows.range.begin + groups.Value() * group + i}});
    // The loop's own variable stays in scope for the analysis, and is then substituted away.
    tir::Stmt body = EmitRow(row, copies, scope.Inside(rows).Assuming(groups.InRange()));
    if (const auto test = body.As<tir::If>()) {
      body = test->then_case();
      groups.range.end =
          core::Select(translator_->Implied(test->condition(), true), groups.range.end, 0);
    }
    return tir::Seq::Make(
        {Loop(translator_->VarOf(groups.symbol), groups.range, body),
         singly({rows.range.begin + groups.range.end * group, rows.range.begin + count})});
  }

  tir::Stmt EmitRow(const tir::For& annotated, const std::vector<core::Substitution>& copies,
                    const Scope& scope) {
    tir::For loop = annotated.WithAnnotations(tir::Annotations::Empty());
    const auto pixels = translator_->LiftLoop(loop);
    if (!pixels) return loop;
    Row row{*pixels, {{}}, copies, loop};
    for (const tir::For& inner : tir::LoopsUnder(loop.body())) {
      std::vector<core::Substitution> channels;
      for (const core::Substitution& outer : row.channels) {
        for (int64_t i = 0; i < inner.extent().AsInt().value_or(0); ++i) {
          channels.push_back(outer);
          channels.back()[translator_->SymbolOf(inner.var())] = i;
        }
      }
      row.channels = channels;
    }
    const auto cut = LoopNest(loop, scope, *translator_).CutOf(loop, scope).ranges;
    if (!cut) return EmitPart(row, pixels->range, pixels->InRange(), scope);
    if (PolicyOf(annotated) == core::Policy::kNever) return Scalar(row, pixels->range, loop.body());

    if (auto steps = EmitWithEdges(row, pixels->range, *cut, loop.body(), scope.facts))
      return *steps;
    std::vector<tir::Stmt> parts;
    for (const core::Part& part : cut->parts)
      parts.push_back(EmitPart(row, part.range, part.holds, scope));
    return tir::Seq::Make(parts);
  }

  // A stretch of the row in which all pixels are computed alike.
  tir::Stmt EmitPart(const Row& row, const core::Interval& range, const core::Cond& holds,
                     const Scope& scope) {
    const core::Facts& facts = scope.facts;
    const tir::Stmt body = Resolver(*translator_, facts.With(holds))(row.loop.body());
    const std::vector<core::GuardedValue> sites = SurveyCode(body, {}, *translator_).nest.sites;
    const auto is_piecewise = [&row](const core::GuardedValue& site) {
      return !site.value.Slope(row.pixels.symbol) && !Repeats(site.value, row.pixels);
    };
    if (std::none_of(sites.begin(), sites.end(), is_piecewise)) {
      if (auto steps = EmitSteps(row, range, 0, 0, body, facts)) return *steps;
    } else if (range.Extent().AsConstant().value_or(0) >= WidestStep(row)) {
      // The wide edge of a reflect pad's gradient has an edge of its own: the pixel that it turns
      // at.
      const auto loop = Loop(row.loop.var(), range, body).To<tir::For>();
      const auto cut = LoopNest(loop, scope, *translator_).CutOf(loop, scope).ranges;
      if (auto steps = cut ? EmitWithEdges(row, range, *cut, body, facts) : std::nullopt)
        return *steps;
    }
    return Scalar(row, range, body);
  }

  // Nothing unless the edges are narrow enough to be steps of the same row.
  std::optional<tir::Stmt> EmitWithEdges(const Row& row, const core::Interval& range,
                                         const core::Cut& cut, const tir::Stmt& body,
                                         const core::Facts& facts) {
    const auto before = (cut.interior.begin - range.begin).AsConstant();
    const auto after = (range.end - cut.interior.end).AsConstant();
    if (!before || !after || std::max(*before, *after) > kMostEdgeSteps * WidestStep(row))
      return std::nullopt;
    return EmitSteps(row, range, *before, *after, body, facts);
  }

  tir::Stmt Scalar(const Row& row, const core::Interval& range, const tir::Stmt& body) const {
    std::vector<tir::Stmt> loops;
    for (const core::Substitution& copy : row.copies) {
      tir::Replacements values;
      for (const auto& [symbol, value] : copy) {
        const tir::Var& var = translator_->VarOf(symbol);
        values.emplace(var.id(), translator_->Emit(value, var.dtype()));
      }
      loops.push_back(tir::Duplicate(tir::Replace(Loop(row.loop.var(), range, body), values)));
    }
    return tir::Seq::Make(loops);
  }

  int64_t WidestStep(const Row& row) const {
    return PixelsPerStep(static_cast<int64_t>(row.channels.size()), shape_);
  }

  std::optional<tir::Stmt> EmitSteps(const Row& row, const core::Interval& range, int64_t before,
                                     int64_t after, const tir::Stmt& body,
                                     const core::Facts& facts) {
    const std::vector<tir::Store> stores = tir::Collect<tir::Store>(body);
    if (stores.size() != 1 || row.channels.empty()) return std::nullopt;
    int64_t step = WidestStep(row);
    if (const auto length = range.Extent().AsConstant()) {
      while (step > *length) step /= 2;
      return FixedSteps(row, stores[0], range.begin, *length, before, after, step, facts);
    }
    if (step == 1 && before + after == 0) {
      const core::Iterator counter = Counter("step", range.Extent());
      return InteriorLoop(row, stores[0], counter, range.begin + counter.Value(), 1, range, facts);
    }
    std::vector<std::pair<core::Cond, tir::Stmt>> choices;
    core::Facts narrower = facts;
    // Groups of rows are for the widest step alone.
    const int widths = row.copies.size() == 1 ? kWidthsTried : 1;
    // Under many taps, vectors of two would be much code for rows that are hardly ever so short.
    const auto channels = static_cast<int64_t>(row.channels.size());
    const int64_t narrowest = tir::Collect<tir::Load>(body).size() > kManyLoads ? 4 : 1;
    for (int i = 0; i < widths && step * channels >= narrowest &&
                    std::max(before, after) <= kMostEdgeSteps * step;
         ++i, step /= 2) {
      // The widest step asks for a little more, so that its edges can load whole vectors. So does
      // one that finds no way to cover a shorter row.
      const int64_t least = ShortestRegularRow(before, after, step);
      const core::Cond is_long_enough =
          core::GreaterEqual(range.Extent(), std::max(least, step + before + after));
      core::Cond fits = i == 0 ? is_long_enough : core::GreaterEqual(range.Extent(), least);
      if (narrower.Proves(!fits)) continue;
      auto steps = VariableSteps(row, stores[0], range, before, after, step, narrower.With(fits));
      if (!steps && !(fits == is_long_enough)) {
        fits = is_long_enough;
        if (narrower.Proves(!fits)) continue;
        steps = VariableSteps(row, stores[0], range, before, after, step, narrower.With(fits));
      }
      if (!steps) break;
      choices.emplace_back(core::Simplify(fits, narrower), *steps);
      if (choices.back().first.IsTrue()) break;
      narrower = narrower.With(!fits);
    }
    if (choices.empty()) return std::nullopt;
    tir::Stmt result = Scalar(row, range, body);
    if (tir::Collect<tir::Load>(body).size() > 1) result = KeepScalar(result);
    for (auto choice = choices.rbegin(); choice != choices.rend(); ++choice) {
      result = tir::If::Make(translator_->Emit(choice->first), choice->second, result);
    }
    return result;
  }

  std::optional<tir::Stmt> FixedSteps(const Row& row, const tir::Store& store,
                                      const core::Expr& begin, int64_t length, int64_t before,
                                      int64_t after, int64_t step, const core::Facts& facts) {
    if (step == 0 || std::max(before, after) > 2 * kMostEdgeSteps * step) return std::nullopt;
    const int64_t total = CeilDiv(length, step);
    const int64_t interior_begin = std::min(CeilDiv(before, step), total);
    const int64_t interior_end = std::max((length - after) / step, interior_begin);
    std::vector<std::optional<tir::Stmt>> steps;
    for (int64_t i = 0; i < total; ++i) {
      if (i == interior_begin && interior_end > interior_begin + 1) {
        const core::Iterator counter = Counter("step", interior_end - interior_begin);
        steps.push_back(InteriorLoop(row, store, counter, begin + (counter.Value() + i) * step,
                                     step, {begin + before, begin + length - after}, facts));
        i = interior_end - 1;
      } else {
        steps.push_back(Step(row, store, begin + std::min(i * step, length - step), step, facts));
      }
    }
    return AllOf(steps);
  }

  std::optional<tir::Stmt> VariableSteps(const Row& row, const tir::Store& store,
                                         const core::Interval& range, int64_t before, int64_t after,
                                         int64_t step, const core::Facts& facts) {
    const int64_t head = CeilDiv(before, step);
    const int64_t tail = std::max<int64_t>(CeilDiv(after, step), 1);
    const core::Interval interior{range.begin + before, range.end - after};
    std::vector<std::optional<tir::Stmt>> steps;
    for (int64_t i = 0; i < head; ++i)
      steps.push_back(Step(row, store, range.begin + i * step, step, facts));
    const core::Expr needed = core::FloorDiv(range.Extent() - 1, step) + 1 - head - tail;
    // The last of those may reach into the tail's steps, but not into the edge itself. If it would,
    // it moves inward, outside the loop so that the others keep their constant stride.
    const bool may_reach_edge = (tail - 1) * step + 1 < after;
    const core::Expr clear = core::FloorDiv(range.Extent() - after, step) - head;
    const core::Iterator counter =
        Counter("step", may_reach_edge ? core::Min(needed, clear) : needed);
    steps.push_back(InteriorLoop(row, store, counter, range.begin + (counter.Value() + head) * step,
                                 step, interior, facts));
    if (may_reach_edge) {
      const core::Iterator once = Counter("step", needed - clear);
      steps.push_back(InteriorLoop(row, store, once, interior.end - step, step, interior, facts));
      // A row with no room for that may have room for half a step, if the gap is no wider.
      const int64_t widest_gap = after - 1 - ((tail - 1) * step);
      if (!steps.back() && widest_gap <= step / 2) {
        const core::Expr start = range.end - (tail * step) - (step / 2);
        steps.back() = InteriorLoop(row, store, once, start, step / 2, interior, facts);
      }
    }
    for (int64_t i = tail; i > 0; --i)
      steps.push_back(Step(row, store, range.end - i * step, step, facts));
    return AllOf(steps);
  }

  std::optional<tir::Stmt> InteriorLoop(const Row& row, const tir::Store& store,
                                        const core::Iterator& counter, const core::Expr& start,
                                        int64_t step, const core::Interval& interior,
                                        const core::Facts& facts) {
    const core::Facts inside = facts.With(counter.InRange());
    if (inside.IsContradictory()) return tir::NoOp();
    if (!inside.Proves(interior.Contains(start) && interior.Contains(start + step - 1)))
      return std::nullopt;
    const tir::Stmt resolved =
        Resolver(*translator_, facts.With(interior.Contains(row.pixels.Value())))(tir::Stmt(store));
    const auto body = Step(row, resolved.To<tir::Store>(), start, step, inside);
    if (!body) return std::nullopt;
    const tir::Var var = translator_->VarOf(counter.symbol);
    const core::Expr& count = counter.range.end;
    const int64_t most = facts.Bounds(count).max.value_or(INT64_MAX);
    if (count.AsConstant() || most > shape_.straight_steps + 2)
      return Loop(var, counter.range, *body);
    // LLVM would wrap a short loop in the checks of an unrolled one, or call memset for it.
    tir::Stmt steps = tir::NoOp();
    for (int64_t i = most - 1; i >= 0; --i) {
      const tir::Stmt one = tir::Replace(*body, {{var.id(), tir::IntConstant(var.dtype(), i)}});
      steps = tir::If::Make(translator_->Emit(core::Simplify(core::Less(i, count), facts)),
                            tir::Seq::Make({one, steps}));
    }
    return steps;
  }

  std::optional<tir::Stmt> Step(const Row& row, const tir::Store& store, const core::Expr& start,
                                int64_t step, const core::Facts& facts) {
    const auto channels = static_cast<int64_t>(row.channels.size());
    const int64_t elements = step * channels;
    int64_t width = shape_.lanes;
    while (width > elements) width /= 2;
    if (width == 1) return std::nullopt;
    std::vector<std::optional<tir::Stmt>> vectors;
    for (const int64_t first : VectorStarts(step, channels, width)) {
      for (const core::Substitution& copy : row.copies) {
        Lanes lanes;
        for (int64_t element = first; element < first + width; ++element) {
          lanes.push_back(row.channels[element % channels]);
          lanes.back().insert(copy.begin(), copy.end());
          lanes.back()[row.pixels.symbol] = start + (element / channels);
        }
        vectors.push_back(VectorizeStore(store, lanes, facts, *views_, *translator_));
        if (!vectors.back()) return std::nullopt;
      }
    }
    return AllOf(vectors);
  }

  static std::optional<tir::Stmt> AllOf(const std::vector<std::optional<tir::Stmt>>& parts) {
    std::vector<tir::Stmt> statements;
    for (const auto& part : parts) {
      if (!part) return std::nullopt;
      statements.push_back(*part);
    }
    return tir::Seq::Make(statements);
  }

  size_t row_loops_;
  RowShape shape_;
  FlatViews* views_;
  Translator* translator_;
};

}  // namespace

std::vector<core::Cond> LengthClasses(const core::Iterator& pixels,
                                      const std::optional<core::Cut>& cut, int64_t channels,
                                      const RowShape& shape) {
  const core::Expr length = pixels.range.Extent();
  const core::Interval interior = cut ? cut->interior : pixels.range;
  const auto before = (interior.begin - pixels.range.begin).AsConstant();
  const auto after = (pixels.range.end - interior.end).AsConstant();
  const int64_t step = PixelsPerStep(channels, shape);
  if (length.AsConstant() || step == 1 || !before || !after ||
      std::max(*before, *after) > kMostEdgeSteps * step) {
    return {core::Cond()};
  }
  const int64_t least =
      std::max(ShortestRegularRow(*before, *after, step), step + *before + *after);
  if (shape.straight_steps == 0) return {core::GreaterEqual(length, least), core::Cond()};
  const int64_t edge_steps = CeilDiv(*before, step) + std::max<int64_t>(CeilDiv(*after, step), 1);
  const auto longer_than = [&](int64_t steps) { return core::Less(steps * step, length); };
  return {longer_than(edge_steps + shape.straight_steps), longer_than(edge_steps),
          core::GreaterEqual(length, least), core::Cond()};
}

tir::Stmt VectorizeRows(const tir::Stmt& code, size_t row_loops, const Scope& scope,
                        const RowShape& shape, FlatViews& views, Translator& translator) {
  return RowEmitter(row_loops, shape, views, translator).Visit(code, scope);
}

}  // namespace padsched
