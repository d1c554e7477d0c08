// What a GPU's language and devices allow.
#pragma once

#include <cstdint>

namespace padsched {

struct GpuLimits {
  int threads = 1;           // In one block.
  int vector_lanes = 1;      // Of a vector type.
  int index_bits = 64;       // Of its widest integer.
  int64_t grid_width = 1;    // The blocks along the grid's x.
  int64_t shared_bytes = 0;  // In one block.
};

}  // namespace padsched
