// What the user wants done with one loop.
#pragma once

#include <cstdint>

namespace padsched::core {

enum class Policy : uint8_t {
  kNever,
  kAuto,
  kAlways,
  // ALWAYS as a tuner asks for it: with nothing to cut, the loop stays whole and nobody objects.
  kWherePossible,
};

inline bool CutsInsideEdges(Policy policy) {
  return policy == Policy::kAlways || policy == Policy::kWherePossible;
}

// The most pieces that one block, or bodies that one loop nest, may become: six axes in three.
constexpr int kMaxPieces = 729;

}  // namespace padsched::core
