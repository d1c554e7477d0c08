#include "kernel/gpu/vectors.h"

#include <algorithm>

#include "tir/walk.h"

namespace padsched {
namespace {

// CUDA has no vector type of two bytes that TVM handles for every element type.
constexpr int kLeastVectorBytes = 4;

int ElementBytes(const FlatAccess& access) { return access.view.element_type().bits() / 8; }

// How many elements `other` lies after `first`, if they run under the same condition.
std::optional<int64_t> Distance(const FlatAccess& first, const FlatAccess& other) {
  if (!other.view.SameAs(first.view) || !(other.guard == first.guard)) return std::nullopt;
  return (other.offset - first.offset).AsConstant();
}

// The widest vector of at most `lanes` elements that `available` adjacent ones fill.
int Fitting(int lanes, int64_t available, const FlatAccess& access) {
  while (lanes > available) lanes /= 2;
  return lanes * ElementBytes(access) < kLeastVectorBytes ? 1 : lanes;
}

// 0 if it is no type that can be cut out of a word.
int ElementsInWord(const FlatAccess& access) {
  const tir::DataType element = access.view.element_type();
  const bool is_plain = element.IsInteger() || element == tir::DataType::Float(16);
  return is_plain && ElementBytes(access) < kWordBytes && access.view.alignment() >= kWordBytes
             ? kWordBytes / ElementBytes(access)
             : 0;
}

tir::Expr Slot(int64_t position) { return tir::IntConstant(tir::DataType::Int(32), position); }

}  // namespace

int VectorMover::AlignedLanes(const FlatAccess& access) const {
  // TVM's vectors of bool are not laid out as its arrays of bool are.
  if (access.view.element_type().IsBool()) return 1;
  int lanes = std::min(std::min(width_.bytes, access.view.alignment()) / ElementBytes(access),
                       width_.lanes);
  while (lanes > 1 && core::FloorMod(access.offset, lanes) != 0) lanes /= 2;
  return std::max(lanes, 1);
}

tir::Expr VectorMover::Index(const FlatAccess& access, int lanes) const {
  const tir::Expr offset = translator_->Emit(access.offset, offset_type_);
  return lanes == 1 ? offset : tir::Ramp(offset, lanes);
}

VectorMover::Staged VectorMover::LoadVector(const FlatAccess& first, int lanes) const {
  const tir::Buffer array = arrays_->Array("loaded", first.view.element_type(), lanes);
  Staged staged{tir::Store::Make(array, {tir::Ramp(Slot(0), lanes)},
                                 tir::Load::Make(first.view, {Index(first, lanes)})),
                {}};
  for (int lane = 0; lane < lanes; ++lane)
    staged.elements.push_back(tir::Load::Make(array, {Slot(lane)}));
  return staged;
}

VectorMover::Staged VectorMover::LoadWords(const FlatAccess& first, int length) const {
  using tir::Kind;
  const tir::DataType element = first.view.element_type();
  const auto word = tir::DataType::UInt(32);
  const auto pair = tir::DataType::UInt(64);
  const int count = word.bits() / element.bits();
  const int words = (length + count - 1) / count;
  const tir::Buffer view = views_->WordsOf(first.view);
  const tir::Buffer array = arrays_->Array("words", word, words + 1);
  const auto held = [&array](int slot) { return tir::Load::Make(array, {Slot(slot)}); };
  const auto word_at = [&](int distance) {
    return tir::Binary::Make(Kind::kShiftRight,
                             translator_->Emit(first.offset + distance, offset_type_), count / 2);
  };
  std::vector<tir::Stmt> fill;
  for (int i = 0; i <= words; ++i) {
    // The extra word is the last element's, so that an aligned run reads none past its end.
    const tir::Expr index =
        i < words ? tir::Binary::Make(Kind::kAdd, word_at(0), i) : word_at(length - 1);
    fill.push_back(tir::Store::Make(array, {Slot(i)}, tir::Load::Make(view, {index})));
  }
  const tir::Expr skipped = tir::Binary::Make(Kind::kBitwiseAnd, Index(first, 1), count - 1);
  const tir::Expr shift = tir::Cast(pair, tir::Binary::Make(Kind::kMul, skipped, element.bits()));
  std::vector<tir::Expr> elements;
  for (int i = 0; i < words; ++i) {
    const tir::Expr both =
        tir::Binary::Make(Kind::kBitwiseOr, tir::Cast(pair, held(i)),
                          tir::Binary::Make(Kind::kShiftLeft, tir::Cast(pair, held(i + 1)), 32));
    fill.push_back(tir::Store::Make(
        array, {Slot(i)}, tir::Cast(word, tir::Binary::Make(Kind::kShiftRight, both, shift))));
    for (int j = 0; j < count; ++j) {
      const tir::Expr bits =
          tir::Cast(tir::DataType::UInt(element.bits()),
                    tir::Binary::Make(Kind::kShiftRight, held(i), int64_t{j} * element.bits()));
      elements.push_back(element.IsInteger() ? tir::Cast(element, bits)
                                             : tir::ReinterpretAs(element, bits));
    }
  }
  return {tir::Seq::Make(fill), elements};
}

std::vector<FlatAccess> VectorMover::Surroundings(const std::vector<FlatAccess>& loads) const {
  std::vector<FlatAccess> added;
  std::map<core::Expr, std::vector<FlatAccess>, core::StructuralOrder> by_vector;
  for (const FlatAccess& load : loads) {
    int lanes = ElementBytes(load) == 1 ? kWordBytes : 1;
    if (load.view.IsSharedByThreads()) lanes = width_.lanes;
    lanes = std::min(lanes, AlignedLanes({load.view, 0, load.guard, load.value}));
    const core::Expr size = translator_->Lift(load.view.shape()[0]).value_or(1);
    while (lanes > 1 &&
           (core::FloorMod(size, lanes) != 0 || !core::FloorMod(load.offset, lanes).AsConstant()))
      lanes /= 2;
    if (Fitting(lanes, lanes, load) == 1) continue;
    const FlatAccess first{load.view, load.offset - core::FloorMod(load.offset, lanes), load.guard,
                           load.value};
    std::vector<FlatAccess>& known = by_vector[first.offset];
    const auto is_it = [&first](const FlatAccess& other) { return Distance(first, other) == 0; };
    if (std::any_of(known.begin(), known.end(), is_it)) continue;
    known.push_back(first);
    for (int lane = 0; lane < lanes; ++lane) {
      added.push_back(
          {load.view, first.offset + lane, load.guard, tir::Load::Make(load.view, {Slot(lane)})});
    }
  }
  return added;
}

tir::Stmt VectorMover::WithVectorLoads(const tir::Stmt& code,
                                       const std::vector<FlatAccess>& loads) const {
  std::map<core::Expr, std::vector<const FlatAccess*>, core::StructuralOrder> by_offset;
  const std::vector<FlatAccess> surroundings = Surroundings(loads);
  for (const auto* some : {&loads, &surroundings}) {
    for (const FlatAccess& load : *some) by_offset[load.offset].push_back(&load);
  }
  const auto like = [&by_offset](const FlatAccess& first, int64_t distance) {
    std::vector<const FlatAccess*> found;
    const auto entry = by_offset.find(first.offset + distance);
    if (entry == by_offset.end()) return found;
    std::copy_if(entry->second.begin(), entry->second.end(), std::back_inserter(found),
                 [&first](const FlatAccess* other) { return Distance(first, *other).has_value(); });
    return found;
  };
  std::vector<tir::Stmt> statements;
  tir::Replacements staged;
  for (const auto& entry : by_offset) {
    for (const FlatAccess* first : entry.second) {
      if (staged.count(first->value.id()) != 0) continue;
      const int aligned = AlignedLanes(*first);
      const auto& along = width_.shifts_words_along;
      const int in_word = along && first->offset.DependsOn(*along) ? ElementsInWord(*first) : 0;
      const bool shifts = aligned < in_word;
      int adjacent = 1;
      while ((shifts || adjacent < aligned) && !like(*first, adjacent).empty()) ++adjacent;
      const int lanes = shifts ? adjacent : Fitting(aligned, adjacent, *first);
      Staged run{tir::NoOp(), {first->value}};
      if (lanes >= (shifts ? in_word : 2))
        run = shifts ? LoadWords(*first, lanes) : LoadVector(*first, lanes);
      if (!tir::IsNoOp(run.fill))
        statements.push_back(tir::If::Make(translator_->Emit(first->guard), run.fill));
      for (int lane = 0; lane < std::min<int>(lanes, static_cast<int>(run.elements.size()));
           ++lane) {
        const std::vector<const FlatAccess*> uses = like(*first, lane);
        const bool is_named = uses.size() > 2 && first->guard.IsTrue();
        const tir::Expr element =
            is_named ? arrays_->Name(run.elements[lane], statements) : run.elements[lane];
        for (const FlatAccess* load : uses) staged.emplace(load->value.id(), element);
      }
    }
  }
  statements.push_back(tir::Replace(code, staged));
  return tir::Seq::Make(statements);
}

tir::Stmt VectorMover::Stores(const std::vector<FlatAccess>& stores) const {
  std::vector<tir::Stmt> statements;
  for (auto first = stores.begin(); first != stores.end();) {
    const int64_t slot = first - stores.begin();
    int lanes = AlignedLanes(*first);
    while (slot % lanes != 0) lanes /= 2;
    int64_t adjacent = 1;
    while (first + adjacent != stores.end() && Distance(*first, first[adjacent]) == adjacent)
      ++adjacent;
    lanes = Fitting(lanes, adjacent, *first);
    const tir::Expr value =
        lanes == 1 ? first->value
                   : tir::Load::Make(first->value.buffer(), {tir::Ramp(Slot(slot), lanes)});
    statements.push_back(
        tir::If::Make(translator_->Emit(first->guard),
                      tir::Store::Make(first->view, {Index(*first, lanes)}, value)));
    first += lanes;
  }
  return tir::Seq::Make(statements);
}

}  // namespace padsched
