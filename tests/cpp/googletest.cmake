# Provides GTest::gtest_main, without root: an installed copy, or else the sources in Debian's
# package, or else the upstream release.
find_package(GTest CONFIG QUIET)
if(GTest_FOUND)
  return()
endif()

set(unpacked "${CMAKE_CURRENT_BINARY_DIR}/googletest-deb")
set(sources "${unpacked}/usr/src/googletest")
find_program(APT_GET apt-get)
if(APT_GET AND NOT EXISTS "${sources}")
  # With package lists of its own, since the system's may be missing or stale.
  file(MAKE_DIRECTORY "${unpacked}/lists/partial" "${unpacked}/cache")
  set(apt "${APT_GET}" -qq -o "Dir::State::Lists=${unpacked}/lists" -o "Dir::Cache=${unpacked}/cache")
  execute_process(COMMAND ${apt} update ERROR_QUIET)
  execute_process(COMMAND ${apt} download googletest WORKING_DIRECTORY "${unpacked}")
  file(GLOB package "${unpacked}/googletest_*.deb")
  if(package)
    execute_process(COMMAND dpkg-deb --extract ${package} "${unpacked}")
  endif()
  file(REMOVE_RECURSE "${unpacked}/lists" "${unpacked}/cache")
endif()

include(FetchContent)
if(EXISTS "${sources}")
  set(FETCHCONTENT_SOURCE_DIR_GOOGLETEST "${sources}")
endif()
FetchContent_Declare(
  googletest
  GIT_REPOSITORY https://github.com/google/googletest.git
  GIT_TAG v1.15.2
  GIT_SHALLOW TRUE)
set(BUILD_GMOCK OFF CACHE BOOL "" FORCE)
set(INSTALL_GTEST OFF CACHE BOOL "" FORCE)
FetchContent_MakeAvailable(googletest)
