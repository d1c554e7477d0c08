// Linked into each region's library, in place of TVM's runtime, which is then never loaded.
// Parallel loops run on torch's threads. A pool of TVM's own would spin on the cores that torch
// wants next, and the other way round.
#include <omp.h>

#include <cstdint>
#include <cstdlib>

struct Group {
  void* barrier;
  int32_t tasks;
};
using Task = int (*)(int task, Group* group, void* closure);

extern "C" {
// TVM's kernels call through these, and define only those that they use.
__attribute__((weak)) void* (*__TVMBackendAllocWorkspace)(int, int, uint64_t, int, int);
__attribute__((weak)) int (*__TVMBackendFreeWorkspace)(int, int, void*);
__attribute__((weak)) int (*__TVMBackendParallelLaunch)(Task, void*, int);
void TVMFFIErrorSetRaisedFromCStr(const char* kind, const char* message);
}

static int Launch(Task task, void* closure, int wanted_tasks) {
  int failures = 0;
#pragma omp parallel reduction(+ : failures)
  {
    Group group{nullptr, wanted_tasks ? wanted_tasks : omp_get_num_threads()};
    for (int i = omp_get_thread_num(); i < group.tasks; i += omp_get_num_threads()) {
      failures += task(i, &group, closure) != 0;
    }
  }
  // The task's own error is on another thread.
  if (failures) TVMFFIErrorSetRaisedFromCStr("RuntimeError", "a parallel task of a kernel failed");
  return failures ? -1 : 0;
}

static void* Allocate(int /*device_type*/, int /*device*/, uint64_t bytes, int /*type*/,
                      int /*bits*/) {
  constexpr uint64_t kAlignment = 64;
  void* memory = std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment);
  if (!memory) TVMFFIErrorSetRaisedFromCStr("MemoryError", "a kernel's buffer does not fit");
  return memory;
}

static int Free(int /*device_type*/, int /*device*/, void* memory) {
  std::free(memory);
  return 0;
}

extern "C" void PadschedUseOwnRuntime() {
  __TVMBackendAllocWorkspace = Allocate;
  __TVMBackendFreeWorkspace = Free;
  __TVMBackendParallelLaunch = Launch;
}
