// A convolution's filters, in the blocks that a tile computes together.
//
// With channels first, each filter's weights lie in the order of its sum, and are read where they
// are. In any other layout, the call begins by packing them block by block.
#pragma once

#include <optional>

#include "analysis/convolution.h"
#include "kernel/cpu/loop_writer.h"

namespace padsched {

class FilterBlocks {
 public:
  FilterBlocks(const Convolution& convolution, int64_t size, const LoopWriter& write);

  int64_t count() const { return count_; }
  // The last block is a whole one too, and so repeats some filters of the one before.
  core::Expr First(const core::Expr& block) const;
  core::Expr Repeated(const core::Expr& block) const { return block * size_ - First(block); }
  // For the current term and plane.
  tir::Expr Weight(const core::Expr& block, const core::Expr& filter) const;
  // `kernel`, after what must run before it.
  tir::Stmt Around(const tir::Stmt& kernel, bool has_threads) const;

 private:
  tir::Expr Unpacked(const core::Expr& block, const core::Expr& filter) const;
  core::Expr PackedAt(const core::Expr& block, const core::Expr& filter) const;

  const Convolution* convolution_;
  int64_t size_;
  int64_t count_;
  LoopWriter write_;
  std::vector<core::Iterator> groups_;  // The planes that have weights of their own.
  std::optional<tir::Buffer> packed_;
};

}  // namespace padsched
