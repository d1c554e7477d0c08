// call CUBIN FOLDER RESULTS: calls the functions of FOLDER/functions.so through TVM's CUDA runtime.
//
// Each line of its input has a function, a type, the numbers of inputs and of tensors, and each
// tensor's rank and sizes. Inputs are read from FOLDER, and outputs are written to RESULTS.
#include <dlfcn.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/function.h>

#include <fstream>
#include <iostream>
#include <iterator>

namespace ffi = tvm::ffi;

static std::string Read(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

static ffi::Tensor ReadShape(const std::string& dtype) {
  size_t rank = 0;
  std::cin >> rank;
  std::vector<int64_t> sizes(rank);
  for (int64_t& size : sizes) std::cin >> size;
  return ffi::Function::GetGlobalRequired("runtime.TVMTensorAllocWithScope")(
             ffi::Shape(sizes), ffi::StringToDLDataType(dtype), DLDevice{kDLCUDA, 0}, nullptr)
      .cast<ffi::Tensor>();
}

static void Copy(const char* how, const ffi::Tensor& tensor, std::string& bytes) {
  bytes.resize(ffi::GetDataSize(tensor), '\xff');
  ffi::Function::GetGlobalRequired(how)(tensor, static_cast<void*>(bytes.data()), bytes.size());
}

int main(int, char** argv) {
  const std::string folder = argv[2];
  if (dlopen((folder + "/libtvm_runtime_cuda.so").c_str(), RTLD_LAZY | RTLD_GLOBAL) == nullptr) {
    std::cerr << dlerror() << "\n";
    return 2;
  }
  // The library holds CUDA source, which TVM's runtime asks Python to compile.
  const auto compile = [argv](const ffi::String&) { return ffi::Bytes(Read(argv[1])); };
  ffi::Function::SetGlobal("tvm_callback_cuda_compile", ffi::Function::FromTyped(compile));
  const ffi::Module library = ffi::Module::LoadFromFile(folder + "/functions.so");
  std::string name;
  std::string dtype;
  for (size_t inputs = 0, count = 0; std::cin >> name >> dtype >> inputs >> count;) {
    const auto file = [&name](size_t number) { return "/" + name + "_" + std::to_string(number); };
    std::vector<ffi::Tensor> tensors;
    for (size_t i = 0; i < count; ++i) {
      // An output starts as NaNs.
      std::string bytes = i < inputs ? Read(folder + file(i)) : "";
      Copy("runtime.TVMTensorCopyFromBytes", tensors.emplace_back(ReadShape(dtype)), bytes);
    }
    const std::vector<ffi::AnyView> arguments(tensors.begin(), tensors.end());
    ffi::Any result;
    library->GetFunction(name).value().CallPacked(arguments.data(), static_cast<int>(count),
                                                  &result);
    for (size_t i = inputs; i < count; ++i) {
      std::string bytes;
      Copy("runtime.TVMTensorCopyToBytes", tensors[i], bytes);
      std::ofstream(argv[3] + file(i), std::ios::binary) << bytes;
    }
  }
  return 0;
}
