// 64-bit arithmetic that throws where it would wrap.
#pragma once

#include <cstdint>

#include "core/refusal.h"

namespace padsched::core {

// A number or a form grew past what the core represents. Whoever catches it learns nothing.
class Overflow : public Refusal {
 public:
  Overflow() : Refusal("index arithmetic exceeds 64 bits") {}
};

inline int64_t CheckedAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum) || sum == INT64_MIN) throw Overflow();
  return sum;
}

inline int64_t CheckedMul(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product) || product == INT64_MIN) throw Overflow();
  return product;
}

inline int64_t FloorQuotient(int64_t a, int64_t b) {
  return (a / b) - static_cast<int64_t>(a % b != 0 && (a < 0) != (b < 0));
}

inline int64_t CeilDiv(int64_t a, int64_t b) { return FloorQuotient(a + b - 1, b); }

inline int64_t FloorRemainder(int64_t a, int64_t b) { return a - (FloorQuotient(a, b) * b); }

}  // namespace padsched::core
