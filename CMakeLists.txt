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

# Inside the profiled program: no exported names but the hooks, and no library but libc.
file(GLOB capture_sources CONFIGURE_DEPENDS src/walk/*.c src/capture/*.c src/probes/host/*.c
     src/probes/time/*.c)
file(GLOB opencl_sources CONFIGURE_DEPENDS src/probes/opencl/*.c src/probes/pyopencl/*.c)
list(FILTER opencl_sources EXCLUDE REGEX "/(absent|interpose)\\.c$")
if(NOT PEAKLINE_HAS_OPENCL)
  set(opencl_sources src/probes/opencl/absent.c)
endif()
add_library(capture OBJECT ${capture_sources} ${opencl_sources}
            src/base/array.c src/base/cache.c src/base/map.c src/trace/writer.c)
set_target_properties(capture PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_compile_options(capture PUBLIC -fasynchronous-unwind-tables)
# Or the compiler would take the hooks for the functions that they stand in front of.
set_source_files_properties(src/probes/host/malloc.c src/probes/host/copies.c src/probes/host/next.c
                            PROPERTIES COMPILE_OPTIONS -fno-builtin)
if(PEAKLINE_HAS_OPENCL)
  target_include_directories(capture SYSTEM PUBLIC ${PEAKLINE_OPENCL_INCLUDE})
endif()

include(cmake/cuda.cmake)

function(add_capture_library target name)
  add_library(${target} MODULE ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} C_VISIBILITY_PRESET hidden)
  target_link_libraries(${target} PRIVATE capture ${CMAKE_DL_LIBS} -pthread)
  target_link_options(${target} PRIVATE -static-libgcc
                      LINKER:--exclude-libs,ALL,--wrap=_Unwind_Find_FDE,-z,defs,-z,nodelete,-z,now)
  install(TARGETS ${target} LIBRARY DESTINATION ${library_destination})
endfunction()

if(SKBUILD)
  set(program_destination ${SKBUILD_SCRIPTS_DIR})
  set(library_destination ${SKBUILD_DATA_DIR}/lib/peakline)
else()
  set(program_destination bin)
  set(library_destination lib/peakline)
endif()

if(PEAKLINE_HAS_OPENCL)
  add_capture_library(preload peakline src/probes/opencl/interpose.c)
  target_link_options(preload PRIVATE
                      LINKER:--version-script,${PROJECT_SOURCE_DIR}/src/probes/opencl/versions.map)
  add_capture_library(preload_unversioned peakline-unversioned src/probes/opencl/interpose.c)
  target_compile_definitions(preload_unversioned PRIVATE PL_CL_UNVERSIONED)
else()
  add_capture_library(preload peakline)
endif()

include(cmake/torch.cmake)
include(cmake/jax.cmake)
include(cmake/inside.cmake)
include(cmake/deep.cmake)

# Outside it: everything from reading a trace to printing the answer.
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
