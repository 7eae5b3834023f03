include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/kernlet)
get_property(layers GLOBAL PROPERTY KERNLET_LAYERS)

install(TARGETS kernlet ${layers} EXPORT kernletTargets)
install(DIRECTORY include/kernlet device/kernlet DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT kernletTargets NAMESPACE kernlet:: DESTINATION ${package_dir})
write_basic_package_version_file(kernletConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/kernletConfig.cmake ${PROJECT_BINARY_DIR}/kernletConfigVersion.cmake
        DESTINATION ${package_dir})
