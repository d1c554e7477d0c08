#include "kernel/gpu/vectors.h"

#include <algorithm>

#include "tir/walk.h"

namespace padsched {
namespace {

// CUDA has no vector type of two bytes that TVM handles for every element type.
constexpr int kLeastVectorBytes = 4;

int BytesOf(const FlatAccess& access) { return access.view.element_type().bits() / 8; }

// How many elements `other` lies after `first`, if they run under the same condition.
std::optional<int64_t> Distance(const FlatAccess& first, const FlatAccess& other) {
  if (!other.view.SameAs(first.view) || !(other.guard == first.guard)) return std::nullopt;
  return (other.offset - first.offset).AsConstant();
}

// The widest vector of at most `lanes` elements that `available` adjacent ones fill.
int Fitting(int lanes, int64_t available, const FlatAccess& access) {
  while (lanes > available) lanes /= 2;
  return lanes * BytesOf(access) < kLeastVectorBytes ? 1 : lanes;
}

tir::Expr Slot(int64_t position) { return tir::IntConstant(tir::DataType::Int(32), position); }

}  // namespace

int VectorMover::AlignedLanes(const FlatAccess& access) const {
  // TVM's vectors of bool are not laid out as its arrays of bool are.
  if (access.view.element_type().IsBool()) return 1;
  int lanes = std::min(vector_bytes_, access.view.alignment()) / BytesOf(access);
  while (lanes > 1 && core::FloorMod(access.offset, lanes) != 0) lanes /= 2;
  return std::max(lanes, 1);
}

tir::Expr VectorMover::Index(const FlatAccess& access, int lanes) const {
  const tir::Expr offset = translator_->Emit(access.offset, offset_type_);
  return lanes == 1 ? offset : tir::Ramp(offset, lanes);
}

tir::Stmt VectorMover::WithVectorLoads(const tir::Stmt& code,
                                       const std::vector<FlatAccess>& loads) const {
  std::map<core::Expr, std::vector<const FlatAccess*>, core::StructuralOrder> by_offset;
  for (const FlatAccess& load : loads) by_offset[load.offset].push_back(&load);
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
      int adjacent = 1;
      while (adjacent < aligned && !like(*first, adjacent).empty()) ++adjacent;
      const int lanes = Fitting(aligned, adjacent, *first);
      if (lanes == 1) continue;
      const tir::Buffer array = arrays_->Array("loaded", first->view.element_type(), lanes);
      const tir::Stmt fill = tir::Store::Make(array, {tir::Ramp(Slot(0), lanes)},
                                              tir::Load::Make(first->view, {Index(*first, lanes)}));
      statements.push_back(tir::If::Make(translator_->Emit(first->guard), fill));
      for (int lane = 0; lane < lanes; ++lane) {
        for (const FlatAccess* load : like(*first, lane))
          staged.emplace(load->value.id(), tir::Load::Make(array, {Slot(lane)}));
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
