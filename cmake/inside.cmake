# What a program uses to profile itself: the file behind the built-in `profile`, and the C header
# with the files by which builds find it.
include_directories(include)

configure_file(python/peakline/_wrapping.py ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/wrapping.py COPYONLY)
install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/wrapping.py DESTINATION ${library_destination})

# Both files find the header from their own place, so an installation can be moved.
include(CMakePackageConfigHelpers)
write_basic_package_version_file(${PROJECT_BINARY_DIR}/peakline-config-version.cmake
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)
configure_file(cmake/peakline.pc.in peakline.pc @ONLY)
set(prefix_destination .)
if(SKBUILD)
  set(prefix_destination ${SKBUILD_DATA_DIR})
endif()
install(FILES include/peakline.h DESTINATION ${prefix_destination}/include)
install(FILES cmake/peakline-config.cmake ${PROJECT_BINARY_DIR}/peakline-config-version.cmake
        DESTINATION ${prefix_destination}/share/cmake/peakline)
install(FILES ${PROJECT_BINARY_DIR}/peakline.pc DESTINATION ${prefix_destination}/share/pkgconfig)
