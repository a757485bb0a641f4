# The capture library, which runs inside the profiled program: no exported names but the hooks, and
# no library but libc. It needs neither Python nor any framework to build.
file(GLOB capture_sources CONFIGURE_DEPENDS src/walk/*.c src/capture/*.c)
file(GLOB capture_parts CONFIGURE_DEPENDS src/capture/*/*.c)
add_library(capture OBJECT ${capture_sources} ${capture_parts}
            src/base/array.c src/base/cache.c src/base/map.c src/trace/writer.c)
set_target_properties(capture PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_compile_options(capture PUBLIC -fasynchronous-unwind-tables)
# Or the compiler would take the hooks for the functions that they stand in front of.
set_source_files_properties(src/probes/host/malloc.c src/probes/host/copies.c src/probes/host/next.c
                            PROPERTIES COMPILE_OPTIONS -fno-builtin)

# A folder's runtime/ is installed as source, next to the library. It is run in the user's Python,
# or built with the user's own tools when it is first needed. Further arguments are the headers of
# src/ that it includes.
function(install_runtime folder)
  get_filename_component(name ${folder} NAME)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/runtime/*.*)
  foreach(source IN LISTS sources)
    get_filename_component(file ${source} NAME)
    configure_file(${source} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}/${file} COPYONLY)
  endforeach()
  foreach(header IN LISTS ARGN)
    configure_file(src/${header} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name}/${header} COPYONLY)
  endforeach()
  if(sources)
    install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/${name} DESTINATION ${library_destination})
  endif()
endfunction()
install_runtime(src/capture/deep trace/format_deep.h)
set(torch_runtime_headers trace/format_tensors.h)

# Where a probe's headers were not found, these files take its place.
if(PEAKLINE_HAS_OPENCL)
  target_include_directories(capture SYSTEM PUBLIC ${PEAKLINE_OPENCL_INCLUDE})
else()
  set(opencl_stand_in src/probes/opencl/absent.c)
endif()
if(PEAKLINE_HAS_CUDA)
  target_include_directories(capture SYSTEM PRIVATE ${PEAKLINE_CUDA_INCLUDES})
else()
  set(cuda_stand_in src/probes/cuda/absent.c src/probes/cuda/unseen.c)
endif()

set(probe_table src/capture/probes/probes.def)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${probe_table})
file(STRINGS ${probe_table} probes REGEX "^PROBE")
list(TRANSFORM probes REPLACE "^PROBE\\((.*)\\).*" "\\1")
foreach(probe IN LISTS probes)
  file(GLOB probe_sources CONFIGURE_DEPENDS src/probes/${probe}/*.c)
  list(FILTER probe_sources EXCLUDE REGEX "/(absent|opencl/interpose)\\.c$")
  if(${probe}_stand_in)
    set(probe_sources ${${probe}_stand_in})
  endif()
  target_sources(capture PRIVATE ${probe_sources})
  install_runtime(src/probes/${probe} ${${probe}_runtime_headers})
endforeach()

function(add_capture_library target name)
  add_library(${target} MODULE ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} C_VISIBILITY_PRESET hidden)
  target_link_libraries(${target} PRIVATE capture ${CMAKE_DL_LIBS} -pthread)
  target_link_options(${target} PRIVATE -static-libgcc
                      LINKER:--exclude-libs,ALL,--wrap=_Unwind_Find_FDE,-z,defs,-z,nodelete,-z,now)
  install(TARGETS ${target} LIBRARY DESTINATION ${library_destination})
endfunction()

if(PEAKLINE_HAS_OPENCL)
  add_capture_library(preload peakline src/probes/opencl/interpose.c)
  target_link_options(preload PRIVATE
                      LINKER:--version-script,${PROJECT_SOURCE_DIR}/src/probes/opencl/versions.map)
  add_capture_library(preload_unversioned peakline-unversioned src/probes/opencl/interpose.c)
  target_compile_definitions(preload_unversioned PRIVATE PL_CL_UNVERSIONED)
else()
  add_capture_library(preload peakline)
endif()
