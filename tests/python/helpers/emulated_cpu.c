// Calls one kernel with a minimal TVM runtime, and prints how many parallel loops it ran.
//
//   program KERNEL [FILE TYPE_CODE BITS RANK EXTENT...]...
//
// A file holds a tensor between guard bytes, and is changed in place. The compiler's command line
// defines GUARD_BYTES, and KERNELS as `KERNEL(name)` for each kernel.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <tvm/ffi/c_api.h>
#include <unistd.h>

// Three threads split most loops unevenly.
enum { kThreads = 3, kMaxTensors = 8, kMaxRank = 8, kAlignment = 64 };

#define KERNEL(name) int __tvm_ffi_##name(void*, const TVMFFIAny*, int32_t, TVMFFIAny*);
KERNELS
#undef KERNEL
#define KERNEL(name) __tvm_ffi_##name,
static const TVMFFISafeCallType kKernels[] = {KERNELS};

typedef struct {
  void* barrier;
  int32_t tasks;
} Group;

typedef int (*Body)(int task, Group* group, void* closure);

typedef struct {
  Body body;
  void* closure;
  int index, status;
  pthread_t thread;
} Task;

static int launches;

static void* RunTask(void* argument) {
  Task* task = argument;
  Group group = {NULL, kThreads};
  task->status = task->body(task->index, &group, task->closure);
  return NULL;
}

static int Launch(Body body, void* closure, int wanted) {
  Task tasks[kThreads];
  int status = 0;
  ++launches;
  for (int i = 0; i < kThreads; ++i) {
    tasks[i] = (Task){.body = body, .closure = closure, .index = i};
    if (pthread_create(&tasks[i].thread, NULL, RunTask, &tasks[i])) abort();
  }
  for (int i = 0; i < kThreads; ++i) {
    pthread_join(tasks[i].thread, NULL);
    status |= tasks[i].status;
  }
  return status;
}

// Filled with NaNs, which expose a read before the write.
static void* Allocate(int device_type, int device, uint64_t bytes, int code, int bits) {
  return memset(aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment), 0xFF, bytes);
}

static int Free(int device_type, int device, void* memory) {
  free(memory);
  return 0;
}

// TVM's loader would fill in these pointers, which a kernel's object defines weakly.
void* __TVMBackendParallelLaunch = Launch;
void* __TVMBackendAllocWorkspace = Allocate;
void* __TVMBackendFreeWorkspace = Free;

void TVMFFIErrorSetRaisedFromCStrParts(const char* kind, const char** parts, int32_t count) {
  fprintf(stderr, "%s: ", kind);
  for (int i = 0; i < count; ++i) fputs(parts[i] ? parts[i] : "", stderr);
}

static char* Map(const char* path) {
  int file = open(path, O_RDWR);
  char* bytes = mmap(NULL, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (bytes == MAP_FAILED) abort();
  return bytes;
}

int main(int argc, char** argv) {
  static DLTensor tensors[kMaxTensors];
  static TVMFFIAny arguments[kMaxTensors], result;
  static int64_t shapes[kMaxTensors][kMaxRank], strides[kMaxTensors][kMaxRank];
  int count = 0;
  for (char** word = argv + 2; *word; ++count) {
    DLTensor* tensor = &tensors[count];
    *tensor = (DLTensor){.data = Map(word[0]) + GUARD_BYTES,
                         .device = {kDLCPU, 0},
                         .dtype = {atoi(word[1]), atoi(word[2]), 1},
                         .ndim = atoi(word[3]),
                         .shape = shapes[count],
                         .strides = strides[count]};
    word += 4;
    for (int64_t axis = tensor->ndim - 1, stride = 1; axis >= 0; --axis) {
      tensor->strides[axis] = stride;
      stride *= tensor->shape[axis] = atoll(word[axis]);
    }
    word += tensor->ndim;
    arguments[count] = (TVMFFIAny){.type_index = kTVMFFIDLTensorPtr, .v_ptr = tensor};
  }
  int status = kKernels[atoi(argv[1])](NULL, arguments, count, &result);
  printf("%d\n", launches);
  return status != 0;
}
