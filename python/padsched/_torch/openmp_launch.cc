// Linked into each library, so that its parallel loops run on torch's threads. A pool of TVM's
// own would spin on the cores that torch wants next, and the other way round.
#include <omp.h>

#include <cstdint>

struct Group {
  void* barrier;
  int32_t tasks;
};
using Task = int (*)(int task, Group* group, void* closure);

extern "C" {
// TVM's kernels launch through this. One with no parallel loop does not define it.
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

extern "C" void PadschedUseOpenMp() { __TVMBackendParallelLaunch = Launch; }
