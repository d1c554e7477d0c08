// Builds the CPU kernel of a dense convolution, with the stages before and after it.
//
// A task computes a box of rows and columns, for all filters. It copies its patch of the input, and
// then keeps a tile of sums in registers: a few filters by a few vectors of columns. Each term
// loads the vectors, and multiplies them by one weight for each filter. So every sum keeps its
// order, and with channels first, neither the weights nor the output change their layout.
#pragma once

#include <cstdint>
#include <vector>

#include "analysis/convolution.h"
#include "kernel/kernel.h"

namespace padsched {

struct ConvolutionShape {
  int lanes = 1;
  int64_t tile_filters = 1;
  int64_t tile_rows = 1;
  int64_t tile_vectors = 1;
  // The most tiles of a task, down and across.
  int64_t box_height = 1;
  int64_t box_width = 1;
  // A plane is divided into a multiple of this many boxes, if it has the tiles. 0 for no threads.
  int64_t shares = 1;
  int64_t filter_tasks = 1;  // Those that share out the filters of one box.
};

// Refuses unless one of `stages` is a dense convolution, a stage before it computes its input, and
// one after it works on its output element by element.
Convolution CheckConvolutionKernel(const std::vector<BlockAnalysis>& stages,
                                   const ConvolutionShape& shape);

Kernel BuildConvolutionKernel(const std::vector<BlockAnalysis>& stages,
                              const ConvolutionShape& shape);

}  // namespace padsched
