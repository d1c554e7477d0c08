#include "kernel/gpu/window_tiles.h"

#include "analysis/chain.h"
#include "kernel/gpu/window_plan.h"
#include "lift/refusal.h"

namespace padsched {
namespace {

using core::Cond;
using core::Expr;

// A wider window stays a loop along its rows too.
constexpr int64_t kWidestUnrolled = 32;

struct WindowChain {
  const BlockAnalysis* source;  // Null if the window's input is in memory,
  const BlockAnalysis* window;
  const BlockAnalysis* last;  // and the window itself if nothing follows it.
};

class WindowBuilder {
 public:
  WindowBuilder(const WindowChain& chain, const SlidingWindow& window, const WindowPlan& plan,
                int vector_bytes, Launch& launch)
      : chain_(chain),
        window_(&window),
        plan_(&plan),
        vector_bytes_(vector_bytes),
        launch_(&launch),
        translator_(&launch.translator()),
        sizes_(SizesOf(*chain.window)),
        totals_(launch.arrays().Array("total", OutputOf(*chain.window).element_type(),
                                      Volume(plan.cell))),
        slot_(tir::Var::Make("slot", kNarrowIndex)),
        corner_(tir::Var::Make("corner", kNarrowIndex)) {}

  tir::Stmt Build() {
    Registers registers = launch_->NewRegisters();
    const BlockBox box =
        PlaceBoxes(sizes_, plan_->Box(), Volume(plan_->threads), *launch_, registers);
    const Tile tile = InputTile(box, registers);
    std::vector<tir::Expr> indices;
    for (const core::Iterator& axis : tile.axes) indices.push_back(translator_->VarOf(axis.symbol));
    const tir::Expr value = chain_.source != nullptr ? chain_.source->body.To<tir::Store>().value()
                                                     : tir::Load::Make(window_->input, indices);
    const tir::Stmt fill =
        FillTile(tile, InOrder(indices.size()), value, chain_.source, *launch_, registers.Branch());
    const tir::Stmt sums = Compute(box, tile, registers.Branch());
    return registers.Then(tir::Seq::Make(
        {launch_->If(box.exists, fill), tir::Barrier(), launch_->If(box.exists, sums)}));
  }

 private:
  Tile InputTile(const BlockBox& box, Registers& registers) {
    const Extents extents = plan_->InputBox();
    const Extents strides = StridesOf(extents);
    Tile tile{launch_->arrays().SharedArray("tile", window_->input.element_type(), strides[0]),
              {},
              {},
              extents,
              strides};
    const std::vector<core::Iterator>& axes = chain_.window->axes;
    for (const LinearIndex& index : window_->indices) {
      Expr least = index.start;
      for (size_t i = 0; i < axes.size(); ++i) {
        least = least +
                (i < sizes_.size() ? box.origin[i] : axes[i].range.begin) * index.slopes[i] +
                std::min<int64_t>(plan_->Reach(index, i), 0);
      }
      const size_t axis = tile.axes.size();
      const tir::DataType dtype = launch_->version().plain_coordinate;
      tile.origin.push_back(registers.Keep(least, dtype));
      const auto size = translator_->Lift(window_->input.shape()[axis]);
      if (!size) throw Refusal("a size of its input is not plain index arithmetic");
      tile.axes.push_back(
          chain_.source != nullptr
              ? chain_.source->axes[axis]
              : core::Iterator{translator_->SymbolOf(tir::Var::Make("i", kWideIndex)), {0, *size}});
    }
    return tile;
  }

  // How far in the tile a step of iterator `i` moves, and where its first value lies.
  std::pair<int64_t, int64_t> StepOf(const Tile& tile, size_t i) const {
    std::pair<int64_t, int64_t> step;
    for (size_t axis = 0; axis < tile.axes.size(); ++axis) {
      const LinearIndex& index = window_->indices[axis];
      step.first += index.slopes[i] * tile.strides[axis + 1];
      step.second -= std::min<int64_t>(plan_->Reach(index, i), 0) * tile.strides[axis + 1];
    }
    return step;
  }

  // A thread's columns are adjacent, and its rows a block apart, which spreads a warp over all
  // banks. A row past the end repeats the last one, and is not stored.
  std::vector<Element> Elements(const BlockBox& box, const Tile& tile, const Exprs& thread,
                                Registers& registers) const {
    const core::SymbolId corner = translator_->SymbolOf(corner_);
    std::vector<Element> elements(1);
    elements[0].at[corner] = 0;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const bool is_last = axis + 1 == sizes_.size();
      const auto [step, start] = StepOf(tile, axis);
      std::vector<Element> refined;
      for (const Element& outer : elements) {
        for (int64_t i = 0; i < plan_->cell[axis]; ++i) {
          Element& element = refined.emplace_back(outer);
          Expr place = is_last ? thread[axis] * plan_->cell[axis] + i
                               : thread[axis] + i * plan_->threads[axis];
          if (!is_last && i > 0 && core::FloorMod(sizes_[axis], plan_->Box()[axis]) != 0) {
            const Expr remaining = sizes_[axis] - box.origin[axis];
            element.is_stored = element.is_stored && core::Less(place, remaining);
            place = registers.Keep(core::Min(place, remaining - 1), kNarrowIndex);
          }
          element.at[chain_.window->axes[axis].symbol] = box.origin[axis] + place;
          element.at[chain_.last->axes[axis].symbol] = box.origin[axis] + place;
          element.at[corner] = element.at[corner] + place * step + start;
        }
      }
      elements = std::move(refined);
    }
    int64_t slot = 0;
    for (Element& element : elements) element.at[translator_->SymbolOf(slot_)] = slot++;
    return elements;
  }

  tir::Stmt Compute(const BlockBox& box, const Tile& tile, Registers registers) {
    const Exprs thread = Digits(launch_->thread(), {plan_->threads.begin(), plan_->threads.end()},
                                {kNarrowIndex, kNarrowIndex, {}}, registers);
    Cond exists;
    Cond in_domain;
    for (size_t axis = 0; axis < sizes_.size(); ++axis) {
      const Expr place = thread[axis] * (axis + 1 == sizes_.size() ? plan_->cell[axis] : 1);
      if (core::FloorMod(sizes_[axis], plan_->Box()[axis]) != 0)
        exists = exists && core::Less(box.origin[axis] + place, sizes_[axis]);
      in_domain =
          in_domain && chain_.window->axes[axis].InRange() && chain_.last->axes[axis].InRange();
    }
    Registers inside = registers.Branch();
    ThreadWork stored = launch_->PlainWork(in_domain);
    stored.elements = Elements(box, tile, thread, inside);
    ThreadWork work = stored;
    for (Element& element : work.elements) element.is_stored = Cond();
    stored.vectors = {vector_bytes_, launch_->limits().vector_lanes, false};
    const tir::Expr start =
        chain_.window->site.block().init().value_or(tir::NoOp()).To<tir::Store>().value();
    const tir::Stmt init =
        launch_->Emit(tir::Store::Make(totals_, {slot_}, start), work, inside.Branch());
    const tir::Stmt taps = Taps(Update(tile), sizes_.size(), work, inside);
    const tir::Stmt results = launch_->Emit(Result(), stored, inside.Branch());
    return registers.Then(launch_->If(exists, inside.Then(tir::Seq::Make({init, taps, results}))));
  }

  // `value`, with the totals for the window's output.
  tir::Expr FromTotals(const tir::Expr& value) const {
    return WithLoads(value, OutputOf(*chain_.window), tir::Load::Make(totals_, {slot_}));
  }

  static tir::Expr WithLoads(const tir::Expr& value, const tir::Buffer& buffer,
                             const tir::Expr& instead) {
    tir::Replacements loads;
    for (const tir::Load& load : tir::Collect<tir::Load>(value)) {
      if (load.buffer().SameAs(buffer)) loads.emplace(load.id(), instead);
    }
    return tir::Replace(value, loads);
  }

  tir::Store Update(const Tile& tile) const {
    Expr place = launch_->Symbol(corner_);
    for (size_t i = sizes_.size(); i < chain_.window->axes.size(); ++i) {
      const core::Iterator& tap = chain_.window->axes[i];
      const auto [step, start] = StepOf(tile, i);
      place = place + (tap.Value() - tap.range.begin) * step + start;
    }
    const tir::Load tapped = tir::Load::Make(tile.memory, {translator_->Emit(place, kWideIndex)});
    const tir::Expr value = FromTotals(chain_.window->body.To<tir::Store>().value());
    return tir::Store::Make(totals_, {slot_}, WithLoads(value, window_->input, tapped));
  }

  // Each total takes its terms in the order of the window's own loops.
  tir::Stmt Taps(const tir::Store& update, size_t axis, const ThreadWork& work,
                 const Registers& registers) {
    const std::vector<core::Iterator>& axes = chain_.window->axes;
    if (axis == axes.size()) return launch_->Emit(update, work, registers.Branch());
    const int64_t count = axes[axis].range.Extent().constant();
    const auto body = [&](const Expr& counter, Registers& inside) {
      ThreadWork at_tap = work;
      at_tap.holds = work.holds && axes[axis].InRange();
      for (Element& element : at_tap.elements)
        element.at[axes[axis].symbol] = axes[axis].range.begin + counter;
      return Taps(update, axis + 1, at_tap, inside);
    };
    // Unrolled, the columns of a thread share their loads.
    const bool unrolls = axis + 1 == axes.size() && count <= kWidestUnrolled;
    return launch_->Repeat("tap", count, registers, body,
                           unrolls ? tir::LoopKind::kUnrolled : tir::LoopKind::kSerial);
  }

  tir::Store Result() const {
    const auto store = chain_.last->body.To<tir::Store>();
    return tir::Store::Make(store.buffer(), store.indices(),
                            chain_.last == chain_.window ? tir::Load::Make(totals_, {slot_})
                                                         : FromTotals(store.value()));
  }

  WindowChain chain_;
  const SlidingWindow* window_;
  const WindowPlan* plan_;
  int vector_bytes_;
  Launch* launch_;
  Translator* translator_;
  Exprs sizes_;
  tir::Buffer totals_;
  tir::Var slot_;    // Stand for an element's place among the totals,
  tir::Var corner_;  // and for that of its window in the tile.
};

}  // namespace

SlidingWindow CheckWindowTiles(const std::vector<BlockAnalysis>& stages, const GpuShape& shape) {
  CheckChain(stages);
  const size_t position = PlaceOfWindow(stages);
  const BlockAnalysis& stage = stages[position];
  const auto window = MatchSlidingWindow(stage);
  if (!window) throw Refusal("it is no sliding window");
  const bool has_last = position + 1 < stages.size();
  if (has_last) LoadsOfSums(stages.back(), stage);
  if (position > 0 && (!OutputOf(stages[0]).SameAs(window->input) ||
                       (has_last && tir::Mentions(stages.back().body, window->input)))) {
    throw Refusal("the stage before the window does more than compute its input");
  }
  const WindowPlan fits_shared_memory(stage, *window, shape);
  return *window;
}

Kernel BuildWindowTiles(const std::vector<BlockAnalysis>& stages, const GpuShape& shape) {
  const SlidingWindow window = CheckWindowTiles(stages, shape);
  const size_t position = PlaceOfWindow(stages);
  const WindowChain chain{position > 0 ? &stages.front() : nullptr, &stages[position],
                          &stages.back()};
  const WindowPlan plan(stages[position], window, shape);
  GpuSizes sizes{{}, 1, Cond(), chain.source != nullptr ? HasOrdinarySizes(*chain.source) : Cond()};
  for (const BlockAnalysis& one : stages) sizes.stages.push_back(&one);
  const tir::Stmt code = LaunchVersions(sizes, shape.limits, [&](Launch& launch) {
    return WindowBuilder(chain, window, plan, shape.vector_bytes, launch).Build();
  });
  if (chain.source == nullptr) return {code, {}};
  return {code, {ReportOfFill(*chain.source)}};
}

}  // namespace padsched
