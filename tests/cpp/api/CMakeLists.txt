# The public header, the example and the CMake package, as they are installed.
# These only call the library, so optimizing them would only slow the build.
add_compile_options(-O0)
add_subdirectory("${PROJECT_SOURCE_DIR}/examples/cpp" example)
set(saved_pad "${CMAKE_CURRENT_BINARY_DIR}/example/saved_pad.json")

add_test(NAME Example.CutsAPad COMMAND cut_pad "${saved_pad}")
set_tests_properties(Example.CutsAPad PROPERTIES PASS_REGULAR_EXPRESSION "interior and 2 edges")

# The example has left its folder in the cache.
find_package(padsched CONFIG REQUIRED)
add_executable(api_tests api_test.cc)
add_dependencies(api_tests saved_pad)
target_link_libraries(api_tests PRIVATE padsched::padsched GTest::gtest_main ${CMAKE_DL_LIBS})
target_compile_definitions(api_tests PRIVATE SAVED_PAD="${saved_pad}"
                                             TVM_COMPILER_LIBRARY="${padsched_TVM_COMPILER_LIBRARY}")
# As one test, so that TVM is loaded once.
add_test(NAME Api COMMAND api_tests)
