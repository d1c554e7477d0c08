// Lets a C++ compiler build TVM's CUDA source. Threads run one after another, so a kernel with a
// barrier or a warp shuffle must not come here.
#include <cuda_runtime.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#define __launch_bounds__(...)

static uint3 blockIdx, threadIdx;

template <typename A, typename B>
std::common_type_t<A, B> min(A a, B b) {
  return b < a ? b : a;
}

template <typename A, typename B>
std::common_type_t<A, B> max(A a, B b) {
  return a < b ? b : a;
}

inline unsigned __umulhi(unsigned a, unsigned b) { return std::uint64_t{a} * b >> 32; }

inline std::uint64_t __umul64hi(std::uint64_t a, std::uint64_t b) {
  return static_cast<unsigned __int128>(a) * b >> 64;
}

inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return (std::uint64_t{high} << 32 | low) >> (shift & 31);
}

template <typename Body>
void ForEachIndex(uint3& index, const unsigned* extents, Body body) {
  for (index.z = 0; index.z < extents[2]; ++index.z) {
    for (index.y = 0; index.y < extents[1]; ++index.y) {
      for (index.x = 0; index.x < extents[0]; ++index.x) body();
    }
  }
}

// As cuLaunchKernel does, reads each argument as the type that the kernel declares.
template <typename... Params, std::size_t... I>
void Call(void (*kernel)(Params...), void** arguments, std::index_sequence<I...>) {
  kernel(*static_cast<Params*>(arguments[I])...);
}

template <typename... Params>
void Launch(void (*kernel)(Params...), const unsigned* dimensions, void** arguments) {
  ForEachIndex(blockIdx, dimensions, [&] {
    ForEachIndex(threadIdx, dimensions + 3,
                 [&] { Call(kernel, arguments, std::index_sequence_for<Params...>{}); });
  });
}

#define DEFINE_LAUNCHER(kernel)                                                   \
  extern "C" void launch_##kernel(const unsigned* dimensions, void** arguments) { \
    Launch(kernel, dimensions, arguments);                                        \
  }
