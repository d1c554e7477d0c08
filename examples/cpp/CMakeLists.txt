cmake_minimum_required(VERSION 3.21)
project(cut_pad LANGUAGES CXX)

find_package(Python COMPONENTS Interpreter REQUIRED)
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m padsched --cmakedir
  OUTPUT_STRIP_TRAILING_WHITESPACE
  OUTPUT_VARIABLE padsched_ROOT
  COMMAND_ERROR_IS_FATAL ANY)
find_package(padsched CONFIG REQUIRED)

add_executable(cut_pad cut_pad.cc)
target_link_libraries(cut_pad PRIVATE padsched::padsched ${CMAKE_DL_LIBS})
target_compile_definitions(cut_pad PRIVATE TVM_COMPILER_LIBRARY="${padsched_TVM_COMPILER_LIBRARY}")

# A module to try it on. Any that `tvm.ir.save_json` wrote will do.
add_custom_command(
  OUTPUT saved_pad.json
  COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/save_pad.py" saved_pad.json
  DEPENDS save_pad.py)
add_custom_target(saved_pad DEPENDS saved_pad.json)
add_dependencies(cut_pad saved_pad)
