#include "kernel/cpu/patch.h"

#include <algorithm>

#include "core/ordinary_sizes.h"
#include "kernel/cpu/cold_loops.h"
#include "kernel/cpu/vector_lanes.h"
#include "lift/refusal.h"
#include "lift/resolver.h"
#include "transform/instance.h"

namespace padsched {
namespace {

bool Shifts(const Convolution& convolution, const core::Iterator& term) {
  return convolution.input_at[convolution.columns.dimension].DependsOn(term.symbol);
}

std::vector<core::Iterator> LayersOf(const Convolution& convolution,
                                     const std::vector<core::SymbolId>& shared) {
  std::vector<core::Iterator> layers;
  for (const bool shifts : {true, false}) {
    for (const core::Iterator& term : convolution.terms) {
      const bool is_shared = std::find(shared.begin(), shared.end(), term.symbol) != shared.end();
      if (!is_shared && Shifts(convolution, term) == shifts) layers.push_back(term);
    }
  }
  return layers;
}

}  // namespace

Patch::Line::Line(const Slide& slide, const TaskSpan& span, bool must_be_dense)
    : slide(slide), span(span), shares_taps(slide.stride == 1 || !must_be_dense) {
  shares_taps = shares_taps && Length(span.capacity).constant() < slide.Taps() * span.capacity;
}

core::Expr Patch::Line::Length(const core::Expr& outputs) const {
  if (!shares_taps) return outputs;
  return (outputs - 1) * slide.stride + (slide.Taps() - 1) * slide.dilation + 1;
}

core::Expr Patch::Line::PlaceOf(const core::Expr& output) const {
  return shares_taps ? output * slide.stride + slide.tap.Value() * slide.dilation : output;
}

Patch::Patch(const Convolution& convolution, const BlockAnalysis* source, const TaskSpan& rows,
             const TaskSpan& columns, const LoopWriter& write)
    : convolution_(&convolution),
      source_(source),
      write_(write),
      rows_(convolution.rows, rows, false),
      columns_(convolution.columns, columns, true),
      layers_(LayersOf(convolution, {rows_.shares_taps ? rows_.slide.tap.symbol : -1,
                                     columns_.shares_taps ? columns_.slide.tap.symbol : -1})),
      buffer_(tir::Buffer::Global(
          "patch", convolution.input.element_type(),
          (rows_.Length(rows.capacity) * columns_.Length(columns.capacity) * CountOf(layers_))
              .constant())) {}

core::Expr Patch::Offset(const core::Expr& row, const core::Expr& column) const {
  const core::Expr line =
      FlatIndex(layers_) * rows_.Length(rows_.span.capacity) + rows_.PlaceOf(row);
  return line * columns_.Length(columns_.span.capacity) + columns_.PlaceOf(column);
}

std::vector<core::Expr> Patch::InputAt(const core::Expr& row, const core::Expr& column) const {
  std::vector<core::Expr> at = convolution_->input_at;
  for (const auto& [line, place] : {std::pair(&rows_, row), std::pair(&columns_, column)}) {
    const Slide& slide = line->slide;
    core::Substitution values{{slide.axis.symbol, line->span.first + place}};
    if (line->shares_taps) values = {{slide.axis.symbol, line->span.first}, {slide.tap.symbol, 0}};
    core::Expr& index = at[slide.dimension];
    index = core::Substitute(index, values) + (line->shares_taps ? place : 0);
  }
  return at;
}

Patch::Element Patch::ElementOf(const core::Facts& facts) const {
  Translator& translator = write_.translator();
  std::vector<core::Iterator> indices;
  std::vector<tir::Expr> values;
  core::Facts known = facts;
  for (const tir::Expr& size : convolution_->input.shape()) {
    const auto extent = translator.Lift(size);
    if (!extent) throw Refusal("the shape of its input is not plain index arithmetic");
    indices.push_back(write_.Counter("at", *extent));
    values.push_back(write_(indices.back().Value()));
    known = known.With(indices.back().InRange());
  }
  const size_t across = columns_.slide.dimension;
  core::Interval interior = indices[across].range;
  if (source_ == nullptr) {
    const tir::Expr load = tir::Load::Make(convolution_->input, values);
    return {indices, load, load, core::Cond(), interior, known};
  }
  const core::Cond is_ordinary = core::OrdinarySizes(
      source_->survey.nest, source_->axes, source_->cuts, source_->interior, source_->facts);
  known = known.With(is_ordinary);
  if (const auto& cut = source_->cuts[across]) {
    const auto moves = [&cut](const core::Iterator& axis) {
      return cut->interior.begin.DependsOn(axis.symbol) || cut->interior.end.DependsOn(axis.symbol);
    };
    if (std::none_of(source_->axes.begin(), source_->axes.end(), moves)) interior = cut->interior;
  }
  const auto value =
      InstanceOf(source_->body.To<tir::Store>().value(), *source_, values).To<tir::Expr>();
  const core::Facts inside = known.With(interior.Contains(indices[across].Value()));
  return {indices, value, Resolver(translator, inside)(value), is_ordinary, interior, known};
}

tir::Stmt Patch::Copy(const tir::Expr& value, const Position& position) const {
  return tir::Store::Make(buffer_, {write_(StartOf(position.row) + position.place.Value())}, value);
}

core::Expr Patch::StartOf(const core::Iterator& row) const {
  return (FlatIndex(layers_) * rows_.Length(rows_.span.capacity) + row.Value()) *
         columns_.Length(columns_.span.capacity);
}

tir::Stmt Patch::Located(const Element& element, const Position& position, const core::Expr& place,
                         const tir::Stmt& copy) const {
  Translator& translator = write_.translator();
  // Rows beyond the output's last repeat one that exists.
  const core::Expr row = core::Min(position.row.Value(), rows_.Length(rows_.span.count) - 1);
  const std::vector<tir::Expr> at = write_(InputAt(row, position.place.Value()));
  tir::Replacements indices;
  for (size_t i = 0; i < at.size(); ++i)
    indices.emplace(translator.VarOf(element.indices[i].symbol).id(), at[i]);
  const tir::Stmt bind = tir::Bind::Make(translator.VarOf(position.place.symbol), write_(place));
  return tir::Seq::Make({bind, tir::Replace(copy, indices)});
}

// The last tile computes with it too, and stale memory may hold denormals, which are slow.
tir::Stmt Patch::ClearTail(const core::Expr& start, int lanes) const {
  const TaskSpan& span = columns_.span;
  const core::Expr extent = columns_.slide.axis.range.end;
  if (core::FloorMod(extent, span.tile) == 0) return tir::NoOp();
  tir::Expr zeros = tir::FloatConstant(buffer_.element_type(), 0);
  if (lanes > 1) zeros = tir::Broadcast(zeros, lanes);
  const core::Expr end = start + columns_.Length(span.tiles * span.tile);
  std::vector<tir::Stmt> stores;
  for (int64_t back = span.tile; back > 0; back -= lanes)
    stores.push_back(tir::Store::Make(buffer_, {write_.Lanes(end - back, lanes)}, zeros));
  return tir::Seq::Make(stores);
}

std::optional<tir::Stmt> Patch::VectorCopy(const Element& element, const Position& position,
                                           int lanes, FlatViews& views) const {
  const size_t across = columns_.slide.dimension;
  const std::vector<core::Expr>& at = convolution_->input_at;
  const auto is_fixed = [](const core::Expr& index) { return index.AsConstant().has_value(); };
  // With channels last, the copy does better to follow the input.
  if (!std::all_of(at.begin() + static_cast<std::ptrdiff_t>(across) + 1, at.end(), is_fixed))
    return std::nullopt;
  tir::Stmt copy = Copy(element.inside, position);
  if (lanes == 1) return copy;
  const core::Iterator& index = element.indices[across];
  const int64_t stride = columns_.slide.stride;
  Lanes all;
  for (int64_t lane = 0; lane < lanes; ++lane) {
    all.push_back({{position.place.symbol, position.place.Value() + lane},
                   {index.symbol, index.Value() + lane * stride}});
  }
  const core::Expr last = index.Value() + (lanes - 1) * stride;
  const core::Facts inside =
      element.facts.With(element.interior.Contains(index.Value()) &&
                         element.interior.Contains(last) && index.range.Contains(last));
  return VectorizeStore(copy.To<tir::Store>(), all, inside, views, write_.translator());
}

tir::Stmt Patch::Fill(const core::Facts& facts, int lanes, FlatViews& views) const {
  Translator& translator = write_.translator();
  const Element element = ElementOf(facts);
  const Position position{write_.Counter("row", rows_.Length(rows_.span.tiles * rows_.span.tile)),
                          write_.Counter("place", 0)};
  const auto vector = VectorCopy(element, position, lanes, views);
  const auto first_still = std::find_if(layers_.begin(), layers_.end(), [this](const auto& layer) {
    return !Shifts(*convolution_, layer);
  });
  const std::vector<core::Iterator> still(first_still, layers_.end());

  // In each row, vectors cover `wide` places from `begin` on.
  std::vector<tir::Stmt> code;
  const core::Expr length = columns_.Length(columns_.span.count);
  const core::Expr origin = InputAt(0, 0)[columns_.slide.dimension];
  const auto places_before = [&](const core::Expr& limit) {
    return core::Min(core::Max(core::CeilDiv(limit - origin, columns_.slide.stride), 0), length);
  };
  const core::Expr begin = write_.Name("begin", places_before(element.interior.begin), code);
  const core::Expr most = write_.Name("most", places_before(element.interior.end) - begin, code);
  const core::Cond has_vectors = element.is_ordinary && core::GreaterEqual(most, lanes);
  const core::Expr wide =
      write_.Name("wide", vector ? core::Select(has_vectors, most, 0) : 0, code);
  std::vector<tir::Stmt> in_row{ClearTail(StartOf(position.row), lanes)};
  if (vector) {
    const core::Iterator step = write_.Counter("step", core::CeilDiv(wide, lanes));
    const core::Expr first = begin + core::Min(step.Value() * lanes, wide - lanes);
    in_row.push_back(KeepScalar(write_.Loops({step}, Located(element, position, first, *vector))));
  }
  code.push_back(
      tir::Duplicate(write_.Loops(still, write_.Loops({position.row}, tir::Seq::Make(in_row)))));

  // Each other place is worked out once, for all channels.
  const core::Iterator edge = write_.Counter("edge", length - wide);
  const core::Expr place = edge.Value() + core::Select(core::Less(edge.Value(), begin), 0, wide);
  const auto edges = [&](const tir::Expr& value) {
    const tir::Stmt copy =
        Located(element, position, place, write_.Loops(still, Copy(value, position)));
    return tir::Duplicate(KeepScalar(write_.Loops({position.row, edge}, copy)));
  };
  code.push_back(tir::If::Make(translator.Emit(element.is_ordinary),
                               edges(Resolver(translator, element.facts)(element.anywhere)),
                               edges(element.anywhere)));
  return tir::Duplicate(write_.Loops({layers_.begin(), first_still}, tir::Seq::Make(code)));
}

}  // namespace padsched
