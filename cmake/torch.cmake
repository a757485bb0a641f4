# The PyTorch probe, and the search for holders. Nothing here needs torch or Python to build. The
# probe's C++ shim is installed as source, and built against the user's torch when that first runs.
file(GLOB torch_sources CONFIGURE_DEPENDS src/probes/torch/*.c src/capture/holders/*.c
     src/capture/extensions/*.c)
target_sources(capture PRIVATE ${torch_sources})

file(GLOB torch_runtime CONFIGURE_DEPENDS src/probes/torch/runtime/*.*)
foreach(source IN LISTS torch_runtime)
  get_filename_component(name ${source} NAME)
  configure_file(${source} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/torch/${name} COPYONLY)
endforeach()
configure_file(src/trace/format_tensors.h
               ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/torch/trace/format_tensors.h COPYONLY)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/torch DESTINATION ${library_destination})
