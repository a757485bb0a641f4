cmake_minimum_required(VERSION 3.18)
project(peakline VERSION 0.1.0 LANGUAGES C)

option(PEAKLINE_WITH_OPENCL "Build the OpenCL probe, if the OpenCL 3.0 headers are found" ON)
option(PEAKLINE_WITH_ELFUTILS "Read native lines, if the headers of elfutils are found" ON)
option(PEAKLINE_DEVELOPER "Build the unit tests, make warnings errors, and leave nothing out" OFF)
option(PEAKLINE_SANITIZE "Build the program and the unit tests with ASan and UBSan" OFF)

if(NOT CMAKE_SYSTEM_NAME STREQUAL "Linux" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(FATAL_ERROR "Peakline needs 64-bit Linux.")
endif()
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# The build tree has the layout of an installation, so the program finds its library in both.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/peakline)

find_package(ZLIB)
if(NOT ZLIB_FOUND)
  message(FATAL_ERROR "Peakline needs zlib's headers: install zlib1g-dev or zlib-devel.")
endif()
include(cmake/optional_parts.cmake)

include_directories(src)
add_compile_definitions(_GNU_SOURCE PL_VERSION="${PROJECT_VERSION}"
                        PL_HAVE_OPENCL=$<BOOL:${PEAKLINE_HAS_OPENCL}>
                        $<$<BOOL:${PEAKLINE_DEVELOPER}>:PL_CHECKS_INVARIANTS>)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
                    $<$<BOOL:${PEAKLINE_DEVELOPER}>:-Werror>)

if(SKBUILD)
  set(program_destination ${SKBUILD_SCRIPTS_DIR})
  set(library_destination ${SKBUILD_DATA_DIR}/lib/peakline)
else()
  set(program_destination bin)
  set(library_destination lib/peakline)
endif()

include(cmake/cuda.cmake)
include(cmake/capture.cmake)
include(cmake/inside.cmake)

# Outside the profiled program: everything from reading a trace to printing the answer.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS
     src/base/*.c src/trace/*.c src/walk/*.c src/source/*.c src/frameworks/*.c src/symbols/*.c src/model/*.c
     src/load/*.c src/launch/*.c src/analysis/*.c src/answer/*.c src/report/*.c)
if(PEAKLINE_HAS_ELFUTILS)
  list(FILTER core_sources EXCLUDE REGEX "/dwarf_absent\\.c$")
else()
  list(FILTER core_sources EXCLUDE REGEX "/dwarf\\.c$")
endif()
add_library(core STATIC ${core_sources})
include(cmake/page.cmake)
target_link_libraries(core PUBLIC ${CMAKE_DL_LIBS} m ZLIB::ZLIB)
if(PEAKLINE_HAS_ELFUTILS)
  target_include_directories(core SYSTEM PRIVATE ${PEAKLINE_ELFUTILS_INCLUDE})
endif()
if(PEAKLINE_SANITIZE)
  target_compile_options(core PUBLIC -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_link_options(core PUBLIC -fsanitize=address,undefined)
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS src/cli/*.c)
add_executable(peakline ${cli_sources} src/probes/cuda/search.c)
target_link_libraries(peakline PRIVATE core)
install(TARGETS peakline RUNTIME DESTINATION ${program_destination})

install(FILES share/peakline.bash DESTINATION ${prefix_destination}/share/bash-completion/completions
        RENAME peakline)
if(NOT CMAKE_CROSSCOMPILING)
  add_custom_command(TARGET peakline POST_BUILD COMMAND ${PROJECT_SOURCE_DIR}/scripts/make-manual
                     $<TARGET_FILE:peakline> ${PROJECT_BINARY_DIR}/peakline.1)
  install(FILES ${PROJECT_BINARY_DIR}/peakline.1 DESTINATION ${prefix_destination}/share/man/man1)
endif()

if(PEAKLINE_DEVELOPER)
  enable_testing()
  add_subdirectory(tests)
endif()
