cmake_minimum_required(VERSION 3.21)
project(padsched LANGUAGES CXX)

option(PADSCHED_BUILD_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra)

# The core links nothing, which keeps it free of TVM.
file(GLOB core_sources CONFIGURE_DEPENDS src/cpp/core/*.cc)
add_library(padsched_core STATIC ${core_sources})
target_include_directories(padsched_core PUBLIC src/cpp)

find_package(Python COMPONENTS Interpreter REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m tvm_ffi.config --cmakedir
  OUTPUT_STRIP_TRAILING_WHITESPACE
  OUTPUT_VARIABLE tvm_ffi_dir
  COMMAND_ERROR_IS_FATAL ANY)
# Not cached, since an isolated build gets a new environment each time.
unset(tvm_ffi_DIR CACHE)
find_package(tvm_ffi CONFIG REQUIRED PATHS "${tvm_ffi_dir}" NO_DEFAULT_PATH)

file(STRINGS pyproject.toml tvm_pin REGEX "\"apache-tvm==")
string(REGEX MATCH "apache-tvm==([^\"]+)" tvm_pin "${tvm_pin}")

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/cpp/*.cc)
list(REMOVE_ITEM library_sources ${core_sources})
add_library(padsched SHARED ${library_sources})
target_compile_definitions(padsched PRIVATE PADSCHED_TVM_VERSION="${CMAKE_MATCH_1}")
target_link_libraries(padsched PRIVATE padsched_core tvm_ffi::shared ${CMAKE_DL_LIBS})
target_include_directories(padsched PRIVATE include)
install(TARGETS padsched LIBRARY DESTINATION padsched/lib)
install(DIRECTORY include DESTINATION padsched)
install(FILES cmake/padsched-config.cmake DESTINATION padsched/share/cmake/padsched)

if(PADSCHED_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
else()
  # Not in the build that clang-tidy reads, as it cannot load another compiler's.
  target_precompile_headers(padsched PRIVATE src/cpp/tir/walk.h <algorithm> <map> <numeric> <set>)
endif()
