#include "kernel/cpu/filter_blocks.h"

#include <algorithm>

#include "kernel/cpu/parallel_band.h"
#include "tir/walk.h"
#include "workarounds/allocations.h"

namespace padsched {

FilterBlocks::FilterBlocks(const Convolution& convolution, int64_t size, const LoopWriter& write)
    : convolution_(&convolution),
      size_(size),
      count_(core::CeilDiv(convolution.filters.range.end, size).constant()),
      write_(write) {
  const std::vector<core::Expr>& at = convolution.weight_at;
  const auto is_used = [](const core::Expr& index) { return !index.AsConstant(); };
  const auto last = std::find_if(at.rbegin(), at.rend(), is_used);
  if (convolution.terms.empty() || last == at.rend() ||
      last->DependsOn(convolution.terms.back().symbol)) {
    return;
  }
  for (const core::Iterator& plane : convolution.planes) {
    const auto moves = [&plane](const core::Expr& index) { return index.DependsOn(plane.symbol); };
    if (std::none_of(at.begin(), at.end(), moves)) continue;
    if (!plane.range.end.AsConstant()) return;
    groups_.push_back(plane);
  }
  packed_ = tir::Buffer::Global("packed", convolution.weight.element_type(),
                                CountOf(groups_) * count_ * CountOf(convolution.terms) * size);
}

core::Expr FilterBlocks::First(const core::Expr& block) const {
  const int64_t filters = convolution_->filters.range.end.constant();
  return filters % size_ == 0 ? block * size_ : core::Min(block * size_, filters - size_);
}

tir::Expr FilterBlocks::Unpacked(const core::Expr& block, const core::Expr& filter) const {
  std::vector<core::Expr> at = convolution_->weight_at;
  for (core::Expr& index : at)
    index = core::Substitute(index, {{convolution_->filters.symbol, First(block) + filter}});
  return tir::Load::Make(convolution_->weight, write_(at));
}

core::Expr FilterBlocks::PackedAt(const core::Expr& block, const core::Expr& filter) const {
  const std::vector<core::Iterator>& terms = convolution_->terms;
  const core::Expr first = (FlatIndex(groups_) * count_ + block) * CountOf(terms);
  return (first + FlatIndex(terms)) * size_ + filter;
}

tir::Expr FilterBlocks::Weight(const core::Expr& block, const core::Expr& filter) const {
  if (!packed_) return Unpacked(block, filter);
  return tir::Load::Make(*packed_, {write_(PackedAt(block, filter))});
}

tir::Stmt FilterBlocks::Around(const tir::Stmt& kernel, bool has_threads) const {
  if (!packed_) return kernel;
  const core::Iterator block = write_.Counter("block", count_);
  const core::Iterator filter = write_.Counter("filter", size_);
  const tir::Stmt copy =
      tir::Store::Make(*packed_, {write_(PackedAt(block.Value(), filter.Value()))},
                       Unpacked(block.Value(), filter.Value()));
  std::vector<core::Iterator> tasks = groups_;
  tasks.push_back(block);
  const tir::Stmt packing =
      write_.Loops(tasks, write_.Loops(convolution_->terms, write_.Loops({filter}, copy)),
                   has_threads ? tir::LoopKind::kParallel : tir::LoopKind::kSerial);
  const tir::Stmt first = tir::Duplicate(FuseParallelBand(packing, write_.translator()));
  return WithOwnBuffers({*packed_}, tir::Seq::Make({first, kernel}));
}

}  // namespace padsched
