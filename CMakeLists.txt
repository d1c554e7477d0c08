cmake_minimum_required(VERSION 3.21)
project(padsched LANGUAGES CXX)

option(PADSCHED_BUILD_TESTS "Build the C++ tests" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra)

# Most of a file's compile time goes to templates that every file uses. So the files are compiled in
# five batches, and a name in an unnamed namespace must be the only one in its batch.
option(CMAKE_UNITY_BUILD "Compile the library's files in batches" ON)

# A library of the files in some folders of src/cpp.
function(add_batch target type)
  set(sources)
  foreach(folder ${ARGN})
    file(GLOB_RECURSE found CONFIGURE_DEPENDS src/cpp/${folder}/*.cc)
    list(APPEND sources ${found})
  endforeach()
  add_library(${target} ${type} ${sources})
  target_include_directories(${target} PUBLIC src/cpp)
  set_target_properties(${target} PROPERTIES UNITY_BUILD_MODE GROUP)
  # Clang's analyzer looks into the included files only if the batch has such a name.
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP UnifiedSource)
endfunction()

# The core links nothing, which keeps it free of TVM.
add_batch(padsched_core STATIC core)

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

add_batch(padsched_ir OBJECT tir lift workarounds)
add_batch(padsched_passes OBJECT analysis transform decompose partition primitives)
add_batch(padsched_kernel OBJECT kernel)
add_batch(padsched_ffi OBJECT ffi)
set(batches padsched_ir padsched_passes padsched_kernel padsched_ffi)
foreach(batch ${batches})
  target_link_libraries(${batch} PRIVATE tvm_ffi::shared)
  target_include_directories(${batch} PRIVATE include)
  target_compile_definitions(${batch} PRIVATE PADSCHED_TVM_VERSION="${CMAKE_MATCH_1}")
endforeach()

# The library spends its time in the prover and in walking the IR. The rest is optimized for size,
# which compiles much sooner.
target_compile_options(padsched_ir PRIVATE $<$<CONFIG:Release>:-O2>)
foreach(batch padsched_passes padsched_kernel padsched_ffi)
  target_compile_options(${batch} PRIVATE $<$<CONFIG:Release>:-Os>)
endforeach()

# The linker keeps the first copy of each template's instance, so the fastest come first.
add_library(padsched SHARED $<TARGET_OBJECTS:padsched_core>)
target_link_libraries(padsched PRIVATE ${batches} tvm_ffi::shared ${CMAKE_DL_LIBS})
install(TARGETS padsched LIBRARY DESTINATION padsched/lib)
install(DIRECTORY include DESTINATION padsched)
install(FILES cmake/padsched-config.cmake DESTINATION padsched/share/cmake/padsched)

if(PADSCHED_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
endif()
