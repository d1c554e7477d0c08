// Lets a C++ compiler build TVM's CUDA source. Threads run one after another, each up to its next
// barrier. A kernel with a warp shuffle must not come here for its values.
//
// With COUNTS_LINES, a launch runs some of its blocks and ignores barriers. It adds up how often a
// warp runs each line that starts with LINE: as often as the busiest of its threads.
#include <cuda_runtime.h>
#include <ucontext.h>

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>
#include <vector>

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

static uint3 IndexOf(std::uint64_t number, const unsigned* extents) {
  const std::uint64_t row = number / extents[0];
  return {unsigned(number % extents[0]), unsigned(row % extents[1]), unsigned(row / extents[1])};
}

static std::uint64_t Count(const unsigned* extents) {
  return std::uint64_t{extents[0]} * extents[1] * extents[2];
}

static std::function<void()> kernel_call;

#ifdef COUNTS_LINES

struct Line {
  std::uint64_t thread, warp;   // The last to run it,
  unsigned by_thread, by_warp;  // and how often they have.
};
constexpr int kMostLines = 1 << 16;
static Line lines[kMostLines];
static std::uint64_t this_thread, this_warp;
static double blocks_per_sample;
extern "C" {
double warp_runs[kMostLines];
}

static void LINE(int number) {
  Line& line = lines[number];
  if (std::exchange(line.thread, this_thread) != this_thread) line.by_thread = 0;
  if (std::exchange(line.warp, this_warp) != this_warp) line.by_warp = 0;
  if (++line.by_thread <= line.by_warp) return;
  line.by_warp = line.by_thread;
  warp_runs[number] += blocks_per_sample;
}

static void __syncthreads() {}
static unsigned __activemask() { return ~0U; }
#define __shfl_sync(mask, value, ...) (value)
#define __shfl_down_sync(mask, value, ...) (value)

static void RunGrid(const unsigned* grid, const unsigned* block) {
  // The golden ratio spreads the samples evenly, and in step with no row of blocks.
  const std::uint64_t blocks = Count(grid), samples = min(blocks, 200U);
  blocks_per_sample = double(blocks) / double(samples);
  for (std::uint64_t i = 0; i < samples; ++i) {
    blockIdx = IndexOf(samples == blocks ? i : std::fmod(i * 0.6180339887, 1) * blocks, grid);
    for (std::uint64_t thread = 0; thread < Count(block); ++thread) {
      threadIdx = IndexOf(thread, block);
      ++this_thread;
      this_warp += thread % 32 == 0;
      kernel_call();
    }
  }
}

#else

struct Thread {
  static constexpr std::size_t kStackBytes = 1 << 17;
  std::unique_ptr<char[]> stack{new char[kStackBytes]};
  ucontext_t context;
};
static Thread threads[1024];
static Thread* running;
static ucontext_t scheduler;
static std::uint64_t waiting;

static void __syncthreads() {
  // Only some of the block's threads have come to a barrier.
  if (running == nullptr) __builtin_trap();
  ++waiting;
  swapcontext(&running->context, &scheduler);
}

static void RunBlock(const unsigned* block) {
  for (bool starts = true; starts || waiting > 0; starts = false) {
    waiting = 0;
    for (std::uint64_t thread = 0; thread < Count(block); ++thread) {
      threadIdx = IndexOf(thread, block);
      // If the first thread met no barrier, the others need no stack of their own.
      running = starts && thread > 0 && waiting == 0 ? nullptr : &threads[thread];
      if (running == nullptr) {
        kernel_call();
        continue;
      }
      if (starts) {
        getcontext(&running->context);
        running->context.uc_stack = {running->stack.get(), 0, Thread::kStackBytes};
        running->context.uc_link = &scheduler;
        makecontext(&running->context, [] { kernel_call(); }, 0);
      }
      swapcontext(&scheduler, &running->context);
    }
    if (waiting % Count(block) != 0) __builtin_trap();
  }
}

static void RunGrid(const unsigned* grid, const unsigned* block) {
  for (std::uint64_t number = 0; number < Count(grid); ++number) {
    blockIdx = IndexOf(number, grid);
    RunBlock(block);
  }
}

#endif

// As cuLaunchKernel does, reads each argument as the type that the kernel declares.
template <typename... Params, std::size_t... I>
void Call(void (*kernel)(Params...), void** arguments, std::index_sequence<I...>) {
  kernel(*static_cast<Params*>(arguments[I])...);
}

template <typename... Params>
void Launch(void (*kernel)(Params...), const unsigned* dimensions, void** arguments) {
  kernel_call = [=] { Call(kernel, arguments, std::index_sequence_for<Params...>{}); };
  RunGrid(dimensions, dimensions + 3);
}

#define DEFINE_LAUNCHER(kernel)                                                   \
  extern "C" void launch_##kernel(const unsigned* dimensions, void** arguments) { \
    Launch(kernel, dimensions, arguments);                                        \
  }
