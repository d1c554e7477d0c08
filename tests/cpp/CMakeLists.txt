include(googletest.cmake)
include(GoogleTest)

file(GLOB test_sources CONFIGURE_DEPENDS *.cc)
add_executable(core_tests ${test_sources})
target_link_libraries(core_tests PRIVATE padsched_core GTest::gtest_main)
gtest_discover_tests(core_tests)

add_subdirectory(api)
