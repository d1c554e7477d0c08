// What the driver needs to know of each block in order to choose what to fold.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/block_analysis.h"

namespace padsched {

struct InputSummary {
  tir::Buffer buffer;
  int64_t taps = 0;           // The loads of it for one element of the output.
  int64_t interior_taps = 0;  // Those that run in the interior.
  int64_t term_taps = 0;      // Those for one term of a reduction.
  int64_t reuse = 1;   // The outputs that make the very same loads, as a convolution's filters do.
  int64_t stride = 1;  // Of its last index, along a row of the output.
  bool is_gathered = false;        // At an index that depends on data.
  bool is_elementwise = false;     // Each output reads the element in its own place, and no other.
  bool has_channels_last = false;  // All of its taps have the same last index, the output's.
  bool is_transposed = false;      // A row of the output walks an axis of it other than the last.
  bool is_summed_along_rows = false;  // Its last index steps by one with the innermost loop.
  int row_axis = 0;                   // The first axis of it that such a row walks.
};

// See convolution.h for the terms.
struct SlideSummary {
  std::optional<int64_t> extent;
  int64_t stride = 1;
  int64_t taps = 1;
  int64_t dilation = 1;
};

struct ConvolutionSummary {
  tir::Buffer input;
  std::optional<int64_t> planes;
  int64_t filters = 1;
  SlideSummary rows;
  SlideSummary columns;
};

struct BlockSummary {
  explicit BlockSummary(tir::Block summarized) : block(std::move(summarized)), name(block.name()) {}

  tir::Block block;
  std::string name;
  bool is_pad = false;  // A load in it has boundary logic, or it is a pad's gradient.
  bool is_unscheduled = false;
  bool is_single_store = false;  // Of a pure value, to a place of its own for each iteration.
  bool is_independent = false;   // Its spatial iterations may run in any order.
  bool is_move = false;          // That value is a load or a constant, picked by position.
  bool is_identity = false;
  bool is_resize = false;          // See ResizedAxes,
  bool has_loaded_shifts = false;  // and LoadedShifts.
  bool rounds_each_operation = true;
  bool has_slow_math = false;       // It divides data, or calls a function such as `exp`.
  bool divides_by_sizes = false;    // As a reshape of symbolic size does, to find each element.
  std::optional<int64_t> terms;     // See WindowSize.
  bool reduces_whole_axes = false;  // See MatchLongReduction.
  std::optional<ConvolutionSummary> convolution;
  std::optional<tir::Buffer> slides_over;  // See InputOfSlidingWindow.
  std::vector<tir::Buffer> outputs;
  std::vector<InputSummary> inputs;
  std::vector<std::optional<int64_t>> extents;          // Of its iterators. Nothing where symbolic.
  std::vector<std::optional<int64_t>> spatial_extents;  // A kernel counts its axes by these.
  std::vector<std::optional<int64_t>> window_extents;   // Of the iterators that reduce.
  int leading_axes = 0;       // The spatial iterators before the first that reduces.
  std::vector<int> cut_axes;  // The positions of the iterators on which it has a boundary.
  int element_bits = 0;
  int widest_bits = 0;  // Of any data that it computes with.
};

// A block that cannot be analysed has only its name and buffers.
BlockSummary Summarize(const BlockSite& site);

}  // namespace padsched
