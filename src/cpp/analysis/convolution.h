// Finds a dense convolution by what it computes.
//
// It is a sum of products of two loads, the input and the weight. Its spatial axes are sorted by
// which of the two moves along them:
//
//   out[n, f, y, x] += in[n, c, 2 * y + i, 2 * x + j] * w[f, c, i, j]
//
// Along the filters `f` only the weight moves. Along the rows `y` and the columns `x` only the
// input does, and `i` and `j` are their taps. Every other spatial axis picks a plane, such as `n`,
// a video's frame, or the group that a filter belongs to.
#pragma once

#include <optional>
#include <vector>

#include "analysis/block_analysis.h"

namespace padsched {

// An axis of the output that moves one index of the input by `stride`.
struct Slide {
  core::Iterator axis;
  size_t dimension = 0;  // Of the input.
  int64_t stride = 1;
  // The term that moves the same index by `dilation`, and no other. It may have one value alone.
  core::Iterator tap;
  int64_t dilation = 1;

  int64_t Taps() const { return tap.range.end.constant(); }
};

// Its iterators are its own: they start at zero, and have 64 bits.
struct Convolution {
  tir::Expr start;  // Of each sum.
  tir::Buffer input;
  tir::Buffer weight;
  std::vector<core::Expr> input_at;
  std::vector<core::Expr> weight_at;
  std::vector<core::Expr> output_at;

  std::vector<core::Iterator> planes;
  core::Iterator filters;
  Slide rows;  // A 1-D convolution has one row.
  Slide columns;
  std::vector<core::Iterator> terms;  // In the order of the sum. Their extents are constant.
};

// Given the filters and the channels of a group, and the taps of a channel. Any other convolution
// is a stencil: a short sum, or one over a single channel, for so few filters that they share
// little.
bool IsDenseConvolution(int64_t filters, int64_t channels, int64_t taps);

// Nothing for a stencil, and for other types than float32 and float64.
std::optional<Convolution> MatchConvolution(const BlockAnalysis& stage);

}  // namespace padsched
