"""The constants for speed, each with its reason. No value of a result depends on one."""

# Folding
# From this many outputs for each padded element on, one copy costs less than the edge work that
# every one of them would repeat.
HEAVY_REUSE = 4
# A longer sum is too much code to become one store, on any target.
MOST_LIGHT_TERMS = 256
# A row this long fills enough vectors to hide the boundary logic of the axes around it.
LONG_ROW = 32
# A CPU's build takes time in proportion to the taps that it unrolls, and loops keep up beyond
# these. A stage that is not run in strips has a single body, and can afford more.
MOST_UNROLLED_TAPS = 36
MOST_CACHED_TAPS = 49
WIDEST_UNROLLED_WINDOW = 17
MOST_DENSE_TAPS = 16
# Each pad multiplies the pieces of a model's kernel, and with them the time to compile it.
MOST_PADS_IN_KERNEL = 4

# Estimates
# They are rough, so a choice must lose by this factor to be given up.
CLEAR_LOSS = 1.25
# What a core stores and loads again, through its second-level cache, in the time of an operation.
BITS_PER_OPERATION = 32

# Caches
# The second-level cache of a core that cannot be asked, and the most that is counted on. Larger
# ones are often shared by two hardware threads.
CACHE_BYTES = 512 * 1024
# The same for the last cache, of which a server's many cores each get a small share.
LAST_CACHE_BYTES = 32 * 1024 * 1024
CACHE_LINE_BITS = 512
# Shares of that cache. A buffer of half its size stays there beside its input. A convolution's
# patch leaves space for the weights and sums, and a strip for the rows that stream through it.
BUFFER_SHARE = 1 / 2
PATCH_SHARE = 3 / 8
STRIP_SHARE = 1 / 8
# A patch is on the heap of each task, so a convolution that needs more gets no kernel.
LARGEST_PATCH_BYTES = 16 * 1024 * 1024
# The rows that neighbouring strips both compute add up along a chain.
LONGEST_CHAIN = 6

# A CPU's threads
# Below each of these, waking a second thread takes longer than it saves.
LEAST_PARALLEL_BYTES = 128 * 1024
LEAST_PARALLEL_ITERATIONS = 32 * 1024
LEAST_PARALLEL_MULTIPLY_ADDS = 256 * 1024
# Enough tasks to even out the threads' loads, and each long enough to hide its own start.
TASKS_PER_CORE = 8
TASK_BYTES = 32 * 1024
PLAIN_TASKS = 32
# A task that takes part of a row takes a multiple of this, so that it has whole vectors.
ROW_CHUNK_ELEMENTS = 64
# What a symbolic size is taken to be: for tasks, and for a convolution's image or signal.
TYPICAL_SIZE = 512
TYPICAL_SIDES = (14, 32, 56, 100, 256)
TYPICAL_LENGTHS = (100, 1000)

# A CPU's stencils
# Limits on the code for one step along a row, which covers whole pixels.
MOST_VECTORS_PER_STEP = 24
MOST_LOADS_PER_STEP = 160
# A copy of a row this short costs less than the set-up of a loop of symbolic extent. Each class of
# row lengths repeats the edges, which is too much code past a 3x3 window.
STRAIGHT_STEPS = 8
MOST_STRAIGHT_TAPS = 3 * 3
# From this many taps on, a stencil is bound by its arithmetic, and then by its latency.
LONG_SUM = 6
VERY_LONG_SUM = 12
# Sums that run side by side hide the latency of each other's additions.
FEW_INTERLEAVED = 2
MOST_INTERLEAVED = 4
# Enough for two ports in a window that stays a loop, and half of AVX2's registers.
ACCUMULATORS = 8
# Adjacent rows share their loads. AVX-512's registers hold those of this many rows of this window.
SHARING_ROWS = 4
MOST_TAPS_TO_SHARE = 5 * 5
WIDEST_SHARING_STRIDE = 2
# With fewer registers, two rows of that window gain if few of their vectors are edges.
WIDE_ROW = 256
# With channels last, adjacent pixels share their weights.
SHARING_PIXELS = 2

# A CPU's convolutions
# Two units, each of which takes up to five cycles for a multiply-add, and a little to spare.
SUMS_IN_FLIGHT = 10.5
# x86 has no registers for the addresses of more.
MOST_TILE_FILTERS = 8
MOST_TILE_VECTORS = 8
# A narrower vector costs as much as this one.
NARROWEST_LANES = 4
# Of a vector, in loads of a weight. One as long as a cache line nearly always spans two.
LOAD_COST = 2
LINE_LOAD_COST = 5
# LLVM unrolls a window this small, and the rows of a tile then share their loads.
WIDEST_WINDOW_LLVM_UNROLLS = 3
# The sums of a box are on the stack, and should stay in the first-level cache.
MOST_BOX_PIXELS = 1024
# Starting on a row of the input or the output costs as much as copying this many elements, and
# reading this many weights as much as copying one.
ROW_COST = 48
WEIGHTS_PER_COPY = 8

# GPUs
# The fastest block on an H100, and the widest access that a thread has.
GPU_THREADS = 128
GPU_VECTOR_BYTES = 16
# For a stage that has no kernel, as in TVM's own fallback.
GPU_PLAIN_THREADS = 256
# A thread's rows share its index arithmetic, and a stencil's loads.
GPU_ROWS = 4
# The taps of all the elements of one thread, and its columns. More would run out of registers.
GPU_MOST_TAPS_PER_THREAD = 400
GPU_MOST_STENCIL_LANES = 8
# About half of what the largest GPUs hold at once. A stencil too small to reach it is bound by the
# latency of one thread, and takes fewer rows and columns.
GPU_ENOUGH_THREADS = 2**17
GPU_SMALL_STENCIL_LANES = 2
# The indices of this many single loads take longer than memory does.
GPU_LANES_TO_SHIFT = 16
# Up to 7x7, a thread's own rows and columns share enough of their loads without shared memory.
GPU_MOST_UNTILED_TAPS = 49
# One thread's sum of more would read its row alone, where a warp can read it together.
GPU_MOST_ORDERED_TERMS = 32
# About one for each multiprocessor of the largest GPUs.
GPU_ENOUGH_BLOCKS = 128
# One block takes longer over this many terms than a few more kernels take to start.
GPU_LONG_TOTAL = 2**17
# A box of twice the threads repeats less of its neighbours' work.
GPU_BOX_THREADS = 256
# Each stage of a box is in its code once for each element of a cell.
GPU_MOST_BOX_STAGES = 32
# Of a model, which are merged and planned on trial, and the latest that they are sought among.
MOST_CALLS_IN_PASS = 12
CALLS_SEARCHED_FOR_PASS = 48
# A smaller transpose stays in the caches, where a barrier costs more than stray loads.
GPU_LEAST_TILED_TRANSPOSE_BYTES = 256 * 1024
