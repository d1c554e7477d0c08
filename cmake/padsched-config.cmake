# What `find_package(padsched CONFIG)` provides:
#   padsched::padsched             the header and the library, with tvm-ffi's
#   padsched_TVM_COMPILER_LIBRARY  the path of TVM's compiler library, for the program to load
# Python_EXECUTABLE must be of the environment that padsched is installed in.
include(CMakeFindDependencyMacro)
find_dependency(Python COMPONENTS Interpreter)

# Finds a package's folder without importing it.
function(_padsched_locate package result)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('${package}').submodule_search_locations[0])"
    OUTPUT_STRIP_TRAILING_WHITESPACE
    OUTPUT_VARIABLE folder
    ERROR_QUIET)
  set(${result} "${folder}" PARENT_SCOPE)
endfunction()

_padsched_locate(tvm _padsched_tvm)
_padsched_locate(tvm_ffi _padsched_tvm_ffi)
if(NOT _padsched_tvm OR NOT _padsched_tvm_ffi)
  set(padsched_FOUND FALSE)
  set(padsched_NOT_FOUND_MESSAGE
      "${Python_EXECUTABLE} has no TVM. Set Python_EXECUTABLE to the Python that has padsched.")
  return()
endif()

set(padsched_TVM_COMPILER_LIBRARY
    "${_padsched_tvm}/lib/libtvm_compiler${CMAKE_SHARED_LIBRARY_SUFFIX}")

# tvm-ffi's package cannot be loaded twice.
if(NOT TARGET tvm_ffi::shared)
  find_dependency(tvm_ffi CONFIG PATHS "${_padsched_tvm_ffi}/share/cmake/tvm_ffi" NO_DEFAULT_PATH)
endif()

if(NOT TARGET padsched::padsched)
  get_filename_component(_padsched_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_library(padsched::padsched SHARED IMPORTED)
  set_target_properties(
    padsched::padsched
    PROPERTIES IMPORTED_LOCATION "${_padsched_root}/lib/libpadsched${CMAKE_SHARED_LIBRARY_SUFFIX}"
               INTERFACE_INCLUDE_DIRECTORIES "${_padsched_root}/include"
               INTERFACE_LINK_LIBRARIES tvm_ffi::shared)
endif()
