cmake_minimum_required(VERSION 3.25)
project(kernlet_example LANGUAGES CXX)

find_package(kernlet REQUIRED)
add_executable(axpy axpy.cpp)
target_link_libraries(axpy PRIVATE kernlet::kernlet)
