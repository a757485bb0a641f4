find_library(CMOCKA cmocka REQUIRED)
file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE support)
  target_link_libraries(${name} PRIVATE core ${CMOCKA} -pthread)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name})
endforeach()

target_sources(test_summary PRIVATE ${PROJECT_SOURCE_DIR}/src/capture/deep/summary.c)

add_executable(print_tree source/print_tree.c)
target_link_libraries(print_tree PRIVATE core)

# These are built elsewhere when they are needed. Here they get the same warnings and linters.
file(GLOB others CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c ${PROJECT_SOURCE_DIR}/bench/*.c
     ${PROJECT_SOURCE_DIR}/scripts/*.c programs/*.c)
list(FILTER others EXCLUDE REGEX "/(check_layout|check_locals_layout|nvml_stand_in)\\.c$")
file(GLOB cuda_others CONFIGURE_DEPENDS programs/cuda/*.c gpu/*.c)
file(GLOB sanitizer_headers ${PROJECT_SOURCE_DIR}/.venv/lib/*/site-packages/nvidia/*/compute-sanitizer/include)
add_library(cuda_others OBJECT ${cuda_others})
target_include_directories(cuda_others SYSTEM PRIVATE ${PEAKLINE_CUDA_INCLUDES} ${sanitizer_headers})
add_library(others OBJECT ${others} ${PROJECT_SOURCE_DIR}/src/symbols/dwarf_absent.c
            ${PROJECT_SOURCE_DIR}/src/probes/opencl/absent.c ${PROJECT_SOURCE_DIR}/src/probes/cuda/absent.c)

# Each fuzzer is also a test, on the inputs in its folder: those it starts from, and those it has found.
option(PEAKLINE_FUZZ "Build the fuzzers with clang's libFuzzer" OFF)
add_executable(fuzz_seed fuzz/seed.c)
target_link_libraries(fuzz_seed PRIVATE core)
add_library(fuzz_common OBJECT fuzz/common.c $<$<NOT:$<BOOL:${PEAKLINE_FUZZ}>>:fuzz/replay.c>)
target_link_libraries(fuzz_common PUBLIC core)
if(PEAKLINE_FUZZ)
  target_compile_options(core PUBLIC -fsanitize=fuzzer-no-link)
  target_link_options(fuzz_common PUBLIC -fsanitize=fuzzer)
endif()
foreach(name trace pprof snapshot neuron sizes source)
  add_executable(fuzz_${name} fuzz/fuzz_${name}.c)
  target_link_libraries(fuzz_${name} PRIVATE fuzz_common)
  file(GLOB inputs CONFIGURE_DEPENDS fuzz/inputs/${name}/*)
  add_test(NAME fuzz_${name} COMMAND fuzz_${name} ${inputs})
endforeach()

# The writer again, under ThreadSanitizer, which needs addresses not to be random on newer kernels.
file(GLOB threaded_sources ${PROJECT_SOURCE_DIR}/src/trace/*.c)
foreach(name array map memory text workers)
  list(APPEND threaded_sources ${PROJECT_SOURCE_DIR}/src/base/${name}.c)
endforeach()
add_executable(test_trace_threads trace/test_trace.c trace/visible_mappings.c ${threaded_sources})
target_include_directories(test_trace_threads PRIVATE support)
# clang-tidy loses track of va_start in a file that is listed twice.
set_target_properties(test_trace_threads PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(test_trace_threads PRIVATE -fsanitize=thread)
target_link_libraries(test_trace_threads PRIVATE -fsanitize=thread -Wl,--wrap=syscall ${CMOCKA} ZLIB::ZLIB m -pthread)
add_test(NAME test_trace_threads COMMAND setarch -R $<TARGET_FILE:test_trace_threads>)
