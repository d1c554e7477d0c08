// Spares a kernel's parallel launches the time that TVM's runtime takes to count the cores.
//
// Unless TVM_NUM_THREADS or OMP_NUM_THREADS is set, the runtime counts them at every launch, which
// on Linux reads a file and takes longer than a small kernel. It skips that while the calling
// thread holds a count. So a kernel asks once, lends the answer to the thread, and takes it back
// before it returns. It lends nothing if the first thread that calls it has a count of the user's.
#pragma once

#include "tir/stmt.h"

namespace padsched {

// For LLVM on Linux. TVM's two functions are weak symbols, so the kernel runs on other runtimes
// too.
tir::Function WithCachedThreadCount(const tir::Function& function);

}  // namespace padsched
