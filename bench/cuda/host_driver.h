
// What TVM's runtime needs of CUDA's libraries, for the kernels that host_shim.h has built. Each
// allocation ends at a page that traps, as near as its alignment allows.
#include <cuda.h>
#include <dlfcn.h>
#include <sys/mman.h>

#include <cstring>
#include <string>

extern "C" {

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  constexpr size_t kPage = 4096;
  const size_t pages = (bytes / kPage + 1) * kPage;
  auto* start = static_cast<char*>(
      mmap(nullptr, pages + kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  mprotect(start + pages, kPage, PROT_NONE);
  *memory = start + (pages - bytes) / 64 * 64;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t) {
  std::memcpy(to, from, bytes);
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaMemGetInfo(size_t* free, size_t* all) { return *free = *all = 0, cudaSuccess; }
cudaError_t cudaFree(void*) { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
CUresult cuModuleLoadData(CUmodule*, const void*) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* function, CUmodule, const char* name) {
  *function = static_cast<CUfunction>(dlsym(RTLD_DEFAULT, ("launch_" + std::string(name)).c_str()));
  return *function == nullptr ? CUDA_ERROR_NOT_FOUND : CUDA_SUCCESS;
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* launch, CUfunction function, void** arguments,
                          void**) {
  const unsigned extents[] = {launch->gridDimX,  launch->gridDimY,  launch->gridDimZ,
                              launch->blockDimX, launch->blockDimY, launch->blockDimZ};
  reinterpret_cast<void (*)(const unsigned*, void**)>(function)(extents, arguments);
  return CUDA_SUCCESS;
}
}
