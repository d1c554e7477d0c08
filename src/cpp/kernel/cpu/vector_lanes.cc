#include "kernel/cpu/vector_lanes.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <string>
#include <utility>

#include "kernel/cpu/vector_math.h"
#include "tir/sum.h"
#include "tir/walk.h"

namespace padsched {
namespace {

using tir::Kind;

// Offsets are computed in 64 bits, and TVM narrows them where it can.
constexpr tir::DataType kOffsetType = tir::DataType::Int(64);

struct NotVectorizable : std::exception {};

int64_t FloorPowerOfTwo(int64_t value) {
  int64_t power = 1;
  while (power * 2 <= value) power *= 2;
  return power;
}

// Whether some lane of `test` has this outcome. Its lanes are looked at eight at a time, as bytes.
tir::Expr AnyLane(const tir::Expr& test, bool outcome) {
  const int lanes = test.dtype().lanes();
  if (lanes == 1) return outcome ? test : tir::Not(test);
  const tir::DataType word = tir::DataType::Int(8 * std::min(lanes, 8));
  const int count = std::max(lanes / 8, 1);
  const tir::Expr words = tir::ReinterpretAs(
      word.WithLanes(count), tir::Cast(tir::DataType::Int(8).WithLanes(lanes), test));
  const int64_t otherwise = outcome ? 0 : int64_t{0x0101010101010101} >> (64 - word.bits());
  tir::Expr any = tir::BoolConstant(false);
  for (int i = 0; i < count; ++i) {
    const tir::Expr own = count == 1 ? words : tir::Shuffle({words}, {i});
    any = tir::Or(any, tir::Binary::Make(Kind::kNotEqual, own, tir::IntConstant(word, otherwise)));
  }
  return any;
}

// The scalar code skips a branch that is not taken, so a costly one runs only if a lane takes it.
tir::Expr WhereNeeded(const tir::Expr& branch, const tir::Expr& test, bool outcome) {
  static const std::set<std::string> kCheap{"fabs", "floor", "ceil", "trunc", "round", "nearbyint"};
  int slow = 0;
  for (const tir::Expr& part : tir::Collect<tir::Expr>(branch)) {
    if (!part.dtype().IsFloat() || tir::Choice::Matches(part)) continue;
    const auto call = part.As<tir::Call>();
    if (part.kind() == Kind::kDiv || (call && call->short_name() == "sqrt")) {
      ++slow;
    } else if (call && kCheap.count(call->short_name()) == 0) {
      // The C library would be called for the idle lanes too.
      if (!HasVectorFormula(*call)) throw NotVectorizable();
      slow += 2;
    }
  }
  if (slow < 2 || branch.dtype().lanes() == 1) return branch;
  const tir::DataType element = branch.dtype().WithLanes(1);
  const tir::Expr unused =
      element.IsFloat() ? tir::FloatConstant(element, 1) : tir::IntConstant(element, 1);
  return tir::Choice::Make(AnyLane(test, outcome), branch,
                           tir::Broadcast(unused, branch.dtype().lanes()), /*lazy=*/true);
}

// A run of adjacent elements, loaded as one vector.
struct Window {
  int lane = 0;       // It starts at the element that this lane accesses,
  int64_t shift = 0;  // moved by so many.
  int64_t width = 1;
};

class Vectorizer {
 public:
  Vectorizer(const Lanes& lanes, const core::Facts& facts, FlatViews& views, Translator& translator)
      : lanes_(&lanes),
        width_(static_cast<int>(lanes.size())),
        simplify_(facts),
        views_(&views),
        translator_(&translator) {}

  tir::Stmt Vectorize(const tir::Store& store) {
    std::vector<int> all(width_);
    std::iota(all.begin(), all.end(), 0);
    const std::vector<tir::Binary> parts = tir::Collect<tir::Binary>(store);
    may_load_idle_lanes_ = std::none_of(parts.begin(), parts.end(), [](const tir::Binary& part) {
      return tir::IsDivision(part.kind()) && part.dtype().IsInteger() && !part.b().AsInt();
    });
    const std::vector<core::Expr> shape = ShapeOf(store.buffer());
    const std::vector<core::Expr> offsets = Offsets(store.indices(), shape, all);
    for (int lane = 0; lane < width_; ++lane) {
      if (offsets[lane] - offsets[0] != lane) throw NotVectorizable();
    }
    return tir::Store::Make(views_->ViewOf(store.buffer(), shape),
                            {Index(store.indices(), shape, {0, 0, width_})},
                            Widen(Value(store.value(), all)));
  }

 private:
  // Lane `i` of a value is computed as iteration `sources[i]`. Under a guard, the lanes that fail
  // it repeat one that passes, so they can neither read out of bounds nor divide by zero.
  using Sources = std::vector<int>;

  // A scalar if all lanes agree.
  tir::Expr Value(const tir::Expr& expr, const Sources& sources) {
    const Translator::Meaning& meaning = translator_->MeaningOf(expr);
    if (meaning.value) return Integer(expr, meaning, sources);
    if (meaning.cond) {
      const core::Cond cond = InLane(*meaning.cond, sources[0]);
      for (const int lane : sources) {
        if (!(InLane(*meaning.cond, lane) == cond)) throw NotVectorizable();
      }
      return translator_->Emit(cond, meaning.is_wide);
    }
    if (const auto load = expr.As<tir::Load>()) return Load(*load, sources);
    if (const auto choice = expr.As<tir::Choice>()) return Choose(*choice, sources);
    if (const auto sum = expr.As<tir::Sum>()) return Total(*sum, sources);
    const Kind kind = expr.kind();
    if (kind == Kind::kVar || kind == Kind::kIntImm || kind == Kind::kFloatImm) return expr;
    if (tir::IsOpaque(expr) && tir::Collect<tir::Var>(expr).empty()) return expr;
    if (kind == Kind::kLet || kind == Kind::kOther || kind == Kind::kBroadcast)
      throw NotVectorizable();

    bool is_vector = false;
    auto result = tir::MapChildren(expr, [&](const tir::Node& child) {
                    tir::Expr operand = Value(child.To<tir::Expr>(), sources);
                    is_vector |= operand.dtype().lanes() > 1;
                    return operand;
                  }).To<tir::Expr>();
    if (!is_vector) return result;
    if (const auto call = expr.As<tir::Call>();
        call && !call->TakesVectors() && !HasVectorFormula(*call)) {
      throw NotVectorizable();
    }
    result = tir::MapChildren(result, [this](const tir::Node& child) {
               return Widen(child.To<tir::Expr>());
             }).To<tir::Expr>();
    return result.WithDataType(expr.dtype().WithLanes(width_));
  }

  // All lanes must have the same number of terms.
  tir::Expr Total(const tir::Sum& sum, const Sources& sources) {
    const tir::Expr count = Value(sum.count(), sources);
    if (count.dtype().lanes() > 1) throw NotVectorizable();
    const tir::Expr start = Value(sum.start(), sources);
    const tir::Expr term = Value(sum.term(), sources);
    if (start.dtype() == term.dtype()) return sum.With(count, start, term);
    return sum.With(count, Widen(start), Widen(term));
  }

  tir::Expr Widen(const tir::Expr& value) const {
    return value.dtype().lanes() == 1 ? tir::Broadcast(value, width_) : value;
  }

  const std::vector<core::Expr>& InLanes(const core::Expr& expr) {
    std::vector<core::Expr>& values = lane_values_[expr];
    if (values.empty()) {
      for (const core::Substitution& lane : *lanes_)
        values.push_back(
            AtPhase(core::WithoutWholePeriods(simplify_(core::Substitute(expr, lane)))));
    }
    return values;
  }

  core::Expr AtPhase(const core::Expr& expr) const {
    if (!phase_) return expr;
    const core::Atom& known = phase_->first;
    return core::MapAtoms(expr, [&, value = phase_->second](const core::Atom& atom) {
      if (atom->op == known->op && atom->b == known->b && (atom->a - known->a).AsConstant())
        return core::FloorMod(atom->a - known->a + value, known->b);
      return core::MapOperands(atom, [this](const core::Expr& part) { return AtPhase(part); });
    });
  }

  core::Cond InLane(const core::Cond& cond, int lane) {
    return simplify_(
        cond.Map([&](const core::Expr& e) { return core::Cond::NonNegative(InLanes(e)[lane]); }));
  }

  tir::Expr Integer(const tir::Expr& expr, const Translator::Meaning& meaning,
                    const Sources& sources) {
    const std::vector<core::Expr>& values = InLanes(meaning.value.value_or(0));
    const auto emit = [&](int lane) {
      return translator_->Emit(values[lane], expr.dtype(), meaning.is_wide);
    };
    if (std::all_of(sources.begin(), sources.end(),
                    [&](int lane) { return values[lane] == values[sources[0]]; })) {
      return emit(sources[0]);
    }
    std::vector<tir::Expr> scalars;
    std::transform(sources.begin(), sources.end(), std::back_inserter(scalars), emit);
    std::vector<int64_t> in_order(width_);
    std::iota(in_order.begin(), in_order.end(), 0);
    return tir::Shuffle(scalars, in_order);
  }

  tir::Expr Choose(const tir::Choice& choice, const Sources& sources) {
    const auto& cond = translator_->MeaningOf(choice.condition()).cond;
    if (!cond) return ChooseByData(choice, sources);
    // Each lane passes or fails outright, or else all of them hang on one and the same test.
    std::vector<core::Cond> tests;
    std::optional<core::Cond> shared;
    for (const int lane : sources) {
      tests.push_back(InLane(*cond, lane));
      if (tests.back().IsTrue() || tests.back().IsFalse()) continue;
      if (shared && !(*shared == tests.back())) return ChooseByPhase(choice, *shared, sources);
      shared = tests.back();
    }
    const auto blend = [&](bool outcome) {
      std::vector<bool> taken;
      for (const core::Cond& test : tests)
        taken.push_back(test.IsTrue() || (outcome && !test.IsFalse()));
      return Blend(choice, taken, sources);
    };
    if (!shared) return blend(true);
    const auto branch = [&, test = *shared](bool outcome) {
      const core::Cond outer = std::exchange(guard_, guard_ && (outcome ? test : !test));
      tir::Expr value = Widen(blend(outcome));
      guard_ = outer;
      return value;
    };
    return tir::Choice::Make(translator_->Emit(*shared, true), branch(true), branch(false),
                             /*lazy=*/true);
  }

  // Under `(h + w) % 2`, lanes hang on different tests, but one outcome decides the others.
  tir::Expr ChooseByPhase(const tir::Choice& choice, const core::Cond& test,
                          const Sources& sources) {
    const std::vector<core::Atom> atoms = core::AtomsOf(core::Select(test, 1, 0));
    const auto is_phase = [](const core::Atom& atom) {
      return atom->op == core::Op::kFloorMod && atom->b.AsConstant().value_or(INT64_MAX) <= 4;
    };
    const auto phase = std::find_if(atoms.begin(), atoms.end(), is_phase);
    if (phase == atoms.end() || phase_) throw NotVectorizable();
    const auto at = [&](int64_t value) {
      const core::Cond is_at = core::Equal(core::Expr(*phase), value);
      Vectorizer decided(*lanes_, simplify_.facts(), *views_, *translator_);
      decided.phase_.emplace(*phase, value);
      decided.may_load_idle_lanes_ = may_load_idle_lanes_;
      decided.tested_ = tested_;
      return std::pair(translator_->Emit(is_at, true), Widen(decided.Choose(choice, sources)));
    };
    tir::Expr result = at(0).second;
    for (int64_t value = 1; value < (*phase)->b.constant(); ++value) {
      const auto [is_at, vector] = at(value);
      result = tir::Choice::Make(is_at, vector, result, /*lazy=*/true);
    }
    return result;
  }

  tir::Expr Blend(const tir::Choice& choice, const std::vector<bool>& taken,
                  const Sources& sources) {
    std::vector<tir::Expr> branches;
    for (const bool outcome : {true, false}) {
      const auto first = std::find(taken.begin(), taken.end(), outcome);
      if (first == taken.end())
        return Value(outcome ? choice.if_false() : choice.if_true(), sources);
    }
    for (const bool outcome : {true, false}) {
      const auto first = std::find(taken.begin(), taken.end(), outcome) - taken.begin();
      Sources own = sources;
      for (int lane = 0; lane < width_; ++lane) {
        if (taken[lane] != outcome) own[lane] = sources[first];
      }
      branches.push_back(Widen(Value(outcome ? choice.if_true() : choice.if_false(), own)));
    }
    std::vector<int64_t> picks(width_);
    for (int lane = 0; lane < width_; ++lane) picks[lane] = taken[lane] ? lane : width_ + lane;
    return tir::Shuffle(branches, picks);
  }

  tir::Expr ChooseByData(const tir::Choice& choice, const Sources& sources) {
    // Both branches will run in every lane, so they may do nothing that the condition protects.
    for (const tir::Expr& branch : {choice.if_true(), choice.if_false()}) {
      for (const tir::Binary& part : tir::Collect<tir::Binary>(branch)) {
        if (tir::IsDivision(part.kind()) && part.dtype().IsInteger() && part.b().AsInt() < 1)
          throw NotVectorizable();
      }
    }
    const tir::Expr test = Value(choice.condition(), sources);
    std::vector<tir::Load> tested;
    if (tir::Collect<tir::Choice>(choice.condition()).empty())
      tested = tir::Collect<tir::Load>(choice.condition());
    const auto outer = std::exchange(tested_, tested);
    const auto branch = [&](const tir::Expr& written, bool outcome) {
      const tir::Expr value = Value(written, sources);
      return choice.is_lazy() ? WhereNeeded(value, test, outcome) : value;
    };
    const tir::Expr a = branch(choice.if_true(), true);
    const tir::Expr b = branch(choice.if_false(), false);
    tested_ = outer;
    // TVM throws when it can decide a comparison of vectors, as it may for broadcasts alone.
    if (test.dtype().lanes() == 1 && a.dtype().lanes() == 1 && b.dtype().lanes() == 1)
      return tir::Choice::Make(test, a, b, /*lazy=*/false);
    return tir::Choice::Make(Widen(test), Widen(a), Widen(b), /*lazy=*/false);
  }

  std::vector<core::Expr> ShapeOf(const tir::Buffer& buffer) const {
    auto shape = views_->ShapeOf(buffer);
    // TVM's storage planning retypes an inner buffer of boolean vectors, but not the values.
    if (!shape || buffer.element_type().IsBool()) throw NotVectorizable();
    return *shape;
  }

  const std::vector<core::Expr>& IndexInLanes(const tir::Expr& index) {
    const auto value = translator_->Lift(index);
    if (!value) throw NotVectorizable();
    return InLanes(*value);
  }

  // Each lane's flat offset, less the part that all lanes share.
  std::vector<core::Expr> Offsets(const std::vector<tir::Expr>& indices,
                                  const std::vector<core::Expr>& shape, const Sources& sources) {
    std::vector<core::Expr> offsets(width_);
    core::Expr stride = 1;
    for (size_t axis = indices.size(); axis-- > 0; stride = stride * shape[axis]) {
      const std::vector<core::Expr>& values = IndexInLanes(indices[axis]);
      if (std::all_of(values.begin(), values.end(),
                      [&values](const core::Expr& v) { return v == values[0]; }))
        continue;
      for (int lane = 0; lane < width_; ++lane)
        offsets[lane] = offsets[lane] + values[sources[lane]] * stride;
    }
    return offsets;
  }

  // Nested as `(z * height + y) * width + x`. Multiplied out, symbolic strides slow TVM down badly.
  tir::Expr Index(const std::vector<tir::Expr>& indices, const std::vector<core::Expr>& shape,
                  const Window& window) {
    std::optional<tir::Expr> start;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const core::Expr index = IndexInLanes(indices[axis])[window.lane] +
                               (axis + 1 == indices.size() ? window.shift : 0);
      if (start)
        start = tir::Binary::Make(Kind::kMul, *start, translator_->Emit(shape[axis], kOffsetType));
      if (index == 0) continue;
      const tir::Expr emitted = translator_->Emit(index, kOffsetType);
      start = start ? tir::Binary::Make(Kind::kAdd, *start, emitted) : emitted;
    }
    const tir::Expr offset = start.value_or(tir::IntConstant(kOffsetType, 0));
    return window.width == 1 ? offset : tir::Ramp(offset, static_cast<int>(window.width));
  }

  // Covers `span` elements from that of `lane` on. `column` is where that one lies in its row.
  void Cover(int lane, int64_t span, const core::Expr& column, const core::Expr& row_size,
             std::vector<Window>& windows) {
    // One whole vector is cheaper than two halves, if the row has room for it.
    if (span > 1 && span < width_) {
      const core::Facts& facts = simplify_.facts();
      if (facts.Proves(core::GreaterEqual(row_size, column + width_)))
        return windows.push_back({lane, 0, width_});
      if (facts.Proves(core::GreaterEqual(column + span, width_) &&
                       core::GreaterEqual(row_size, column + span))) {
        return windows.push_back({lane, span - width_, width_});
      }
    }
    const int64_t width = FloorPowerOfTwo(std::min<int64_t>(span, width_));
    for (int64_t start = 0; start < span; start += width)
      windows.push_back({lane, std::min(start, span - width), width});
  }

  // Lanes that fail a guard load their own elements too, if all lie in one row, so that a test of a
  // phase costs no shuffle at each load.
  Sources WithIdleLanes(const std::vector<tir::Expr>& indices, const std::vector<core::Expr>& shape,
                        const Sources& sources) {
    Sources all(width_);
    std::iota(all.begin(), all.end(), 0);
    if (sources == all || indices.empty() || !may_load_idle_lanes_) return sources;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const std::vector<core::Expr>& values = IndexInLanes(indices[axis]);
      const int step = axis + 1 == indices.size() ? 1 : 0;
      for (const int lane : all) {
        if (values[lane] - values[0] != int64_t{lane} * step) return sources;
      }
    }
    const core::Expr& first = IndexInLanes(indices.back())[0];
    const core::Interval starts{0, shape.back() - width_ + 1};
    return simplify_.facts().Proves(starts.Contains(first)) ? all : sources;
  }

  void CheckInBounds(const std::vector<tir::Expr>& indices, const std::vector<core::Expr>& shape,
                     const Sources& sources) {
    const core::Facts facts = simplify_.facts().With(guard_);
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      // Of those that differ by a constant, the two ends stand for all.
      std::map<core::Expr, std::pair<int64_t, int64_t>, core::StructuralOrder> ends;
      for (const int lane : sources) {
        const core::Expr& index = IndexInLanes(indices[axis])[lane];
        const int64_t offset = index.constant();
        auto& [least, most] = ends.try_emplace(index - offset, offset, offset).first->second;
        least = std::min(least, offset);
        most = std::max(most, offset);
      }
      for (const auto& [start, range] : ends) {
        if (!facts.Proves(core::GreaterEqual(start + range.first, 0) &&
                          core::Less(start + range.second, shape[axis])))
          throw NotVectorizable();
      }
    }
  }

  tir::Expr Load(const tir::Load& load, const Sources& needed) {
    const std::vector<tir::Expr> indices = load.indices();
    const std::vector<core::Expr> shape = ShapeOf(load.buffer());
    const auto is_it = [&load](const tir::Load& other) {
      return tir::StructurallyEqual(other, load);
    };
    if (tested_ && std::none_of(tested_->begin(), tested_->end(), is_it))
      CheckInBounds(indices, shape, needed);
    const Sources sources = WithIdleLanes(indices, shape, needed);
    const tir::Buffer view = views_->ViewOf(load.buffer(), shape);
    const std::vector<core::Expr> offsets = Offsets(indices, shape, sources);

    // Sorting brings the offsets that differ by a constant together, in ascending order.
    std::map<core::Expr, int, core::StructuralOrder> source_at;
    for (int lane = 0; lane < width_; ++lane) source_at.emplace(offsets[lane], sources[lane]);
    if (source_at.size() == 1)
      return tir::Load::Make(view, {Index(indices, shape, {sources[0], 0, 1})});
    constexpr int64_t kWidestGap = 4;
    std::vector<Window> windows;
    std::vector<core::Expr> starts;
    for (auto first = source_at.begin(); first != source_at.end();) {
      auto last = first;
      auto next = std::next(first);
      for (; next != source_at.end() &&
             (next->first - last->first).AsConstant().value_or(kWidestGap + 1) <= kWidestGap;
           ++next)
        last = next;
      Cover(first->second, (last->first - first->first).constant() + 1,
            IndexInLanes(indices.back())[first->second], shape.back(), windows);
      while (starts.size() < windows.size())
        starts.push_back(first->first + windows[starts.size()].shift);
      first = next;
    }

    std::vector<tir::Expr> vectors;
    std::vector<int64_t> picks(width_, -1);
    int64_t position = 0;
    for (size_t i = 0; i < windows.size(); ++i) {
      const Window& window = windows[i];
      vectors.push_back(tir::Load::Make(view, {Index(indices, shape, window)}));
      for (int lane = 0; lane < width_; ++lane) {
        const int64_t within = (offsets[lane] - starts[i]).AsConstant().value_or(-1);
        if (picks[lane] < 0 && within >= 0 && within < window.width)
          picks[lane] = position + within;
      }
      position += window.width;
    }
    const bool in_order =
        position == width_ &&
        std::adjacent_find(picks.begin(), picks.end(), std::greater_equal<>()) == picks.end();
    return vectors.size() == 1 && in_order ? vectors[0] : tir::Shuffle(vectors, picks);
  }

  const Lanes* lanes_;
  int width_;
  std::optional<std::pair<core::Atom, int64_t>> phase_;  // A remainder whose value is known.
  bool may_load_idle_lanes_ = false;                     // Not if one could become a divisor.
  // Under a test of data, which the scalar code may fail, the loads that the test itself makes.
  std::optional<std::vector<tir::Load>> tested_;
  core::Cond guard_;  // What the lazy choices around this value have tested.
  core::Simplifier simplify_;
  FlatViews* views_;
  Translator* translator_;
  std::map<core::Expr, std::vector<core::Expr>, core::StructuralOrder> lane_values_;
};

}  // namespace

std::optional<tir::Stmt> VectorizeStore(const tir::Store& store, const Lanes& lanes,
                                        const core::Facts& facts, FlatViews& views,
                                        Translator& translator) {
  try {
    return Vectorizer(lanes, facts, views, translator).Vectorize(store);
  } catch (const NotVectorizable&) {
    return std::nullopt;
  }
}

}  // namespace padsched
