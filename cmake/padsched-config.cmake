# What `find_package(padsched CONFIG)` provides:
#   padsched::padsched             the header and the library, with tvm-ffi's
#   padsched_TVM_COMPILER_LIBRARY  the path of TVM's compiler library, for the program to load
# Python_EXECUTABLE must be of the environment that padsched is installed in.
include(CMakeFindDependencyMacro)
find_dependency(Python COMPONENTS Interpreter)

# Neither query loads TVM.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u, os; print(os.path.dirname(u.find_spec('tvm').origin))"
  OUTPUT_STRIP_TRAILING_WHITESPACE
  OUTPUT_VARIABLE _padsched_tvm
  ERROR_QUIET)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m tvm_ffi.config --cmakedir
  OUTPUT_STRIP_TRAILING_WHITESPACE
  OUTPUT_VARIABLE _padsched_tvm_ffi
  ERROR_QUIET)
if(NOT _padsched_tvm OR NOT _padsched_tvm_ffi)
  set(padsched_FOUND FALSE)
  set(padsched_NOT_FOUND_MESSAGE
      "${Python_EXECUTABLE} has no TVM. Set Python_EXECUTABLE to the Python that has padsched.")
  return()
endif()

# In the order of TVM's own search: the user's choice, a wheel, then a checkout.
set(_padsched_folders $ENV{TVM_LIBRARY_PATH} "${_padsched_tvm}/lib"
                      "${_padsched_tvm}/../../build/lib" "${_padsched_tvm}/../../lib")
unset(padsched_TVM_COMPILER_LIBRARY)
find_file(padsched_TVM_COMPILER_LIBRARY "libtvm_compiler${CMAKE_SHARED_LIBRARY_SUFFIX}"
          PATHS ${_padsched_folders} NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
if(NOT padsched_TVM_COMPILER_LIBRARY)
  set(padsched_FOUND FALSE)
  set(padsched_NOT_FOUND_MESSAGE
      "The TVM in ${_padsched_tvm} has no compiler library. Build it, or set TVM_LIBRARY_PATH.")
  return()
endif()

# Another ABI of tvm-ffi would crash the program. Importing padsched checks that, and TVM too.
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import padsched"
  RESULT_VARIABLE _padsched_status
  ERROR_VARIABLE _padsched_error)
if(NOT _padsched_status EQUAL 0)
  set(padsched_FOUND FALSE)
  set(padsched_NOT_FOUND_MESSAGE "${_padsched_error}")
  return()
endif()

# tvm-ffi's package cannot be loaded twice.
if(NOT TARGET tvm_ffi::shared)
  find_dependency(tvm_ffi CONFIG PATHS "${_padsched_tvm_ffi}" NO_DEFAULT_PATH)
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
