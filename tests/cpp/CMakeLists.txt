include(googletest.cmake)
include(GoogleTest)

file(GLOB test_sources CONFIGURE_DEPENDS *.cc)
add_executable(core_tests ${test_sources})
target_link_libraries(core_tests PRIVATE GTest::gtest_main)
# The Makefile names the core that it has already compiled for the package.
if(EXISTS "${PADSCHED_CORE_ARCHIVE}")
  target_link_libraries(core_tests PRIVATE "${PADSCHED_CORE_ARCHIVE}")
  target_include_directories(core_tests PRIVATE "${PROJECT_SOURCE_DIR}/src/cpp")
else()
  target_link_libraries(core_tests PRIVATE padsched_core)
endif()
gtest_discover_tests(core_tests)

add_subdirectory(api)
