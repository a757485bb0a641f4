# Deep mode. Its plugin for Oclgrind and its code for the GPU are installed as source, and built with
# the user's own tools when they are first needed.
file(GLOB deep_sources CONFIGURE_DEPENDS src/capture/deep/*.c)
target_sources(capture PRIVATE ${deep_sources})

file(GLOB deep_runtime CONFIGURE_DEPENDS src/capture/deep/runtime/*.*)
foreach(source IN LISTS deep_runtime)
  get_filename_component(name ${source} NAME)
  configure_file(${source} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/deep/${name} COPYONLY)
endforeach()
configure_file(src/trace/format_deep.h ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/deep/trace/format_deep.h COPYONLY)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/deep DESTINATION ${library_destination})
