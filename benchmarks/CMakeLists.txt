add_library(native_loops MODULE native_loops.cpp)
target_compile_options(native_loops PRIVATE ${KERNLET_WARNINGS})
target_include_directories(native_loops PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(native_loops SYSTEM PRIVATE ${KERNLET_CUDA_INCLUDE_DIR})
target_link_libraries(native_loops PRIVATE kernlet::kernlet)

# The GPU tests run it. The packaging tests build it against the installed library.
add_executable(example_axpy ${PROJECT_SOURCE_DIR}/examples/cpp/axpy.cpp)
target_link_libraries(example_axpy PRIVATE kernlet::kernlet)
