# Finds the CUDA probe's headers, from CUDA 13: those of NVIDIA's Python packages in the
# environment that builds the wheel, or else a toolkit's. Its libraries are loaded at run time.
option(PEAKLINE_WITH_CUDA "Build the CUDA probe, if the headers of CUDA 13 and CUPTI are found" ON)

set(cuda_places)
if(SKBUILD)
  execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(';'.join(sys.path), end='')"
                  OUTPUT_VARIABLE cuda_places)
endif()
file(GLOB checkout_packages ${PROJECT_SOURCE_DIR}/.venv/lib/python3*/site-packages)
list(APPEND cuda_places ${checkout_packages} $ENV{CUDA_HOME} $ENV{CUDA_PATH} $ENV{CONDA_PREFIX}
     /usr/local/cuda)
set(cuda_folders nvidia/cu13/include include extras/CUPTI/include
    targets/${CMAKE_SYSTEM_PROCESSOR}-linux/include targets/sbsa-linux/include)

# An isolated build has its packages in a new folder each time, so nothing is cached.
set(PEAKLINE_CUDA_INCLUDES)
foreach(header cupti.h cuda.h crt/host_defines.h nvtx3/nvToolsExt.h)
  unset(found CACHE)
  find_path(found ${header} HINTS ${cuda_places} PATH_SUFFIXES ${cuda_folders})
  if(found)
    list(APPEND PEAKLINE_CUDA_INCLUDES ${found})
  endif()
endforeach()
unset(found CACHE)
list(REMOVE_DUPLICATES PEAKLINE_CUDA_INCLUDES)

unset(PEAKLINE_HAS_CUDA CACHE)
if(PEAKLINE_WITH_CUDA)
  set(CMAKE_REQUIRED_INCLUDES ${PEAKLINE_CUDA_INCLUDES})
  check_c_source_compiles("#include <cupti.h>\n#define NVTX_NO_IMPL\n#include <nvtx3/nvToolsExt.h>
    int main(void) { return sizeof(cuCtxSynchronize_v2_params) == 0; }" PEAKLINE_HAS_CUDA)
endif()

if(PEAKLINE_HAS_CUDA)
  message(STATUS "CUDA's headers: ${PEAKLINE_CUDA_INCLUDES}")
elseif(PEAKLINE_DEVELOPER)
  message(FATAL_ERROR "Cannot build the CUDA probe: run `make venv` for its headers.")
else()
  message(STATUS "Leaving out the CUDA probe: install CUDA 13 with CUPTI, or build with pip.")
endif()
add_compile_definitions(PL_HAVE_CUDA=$<BOOL:${PEAKLINE_HAS_CUDA}>)
