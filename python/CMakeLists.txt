if(NOT nanobind_ROOT)
  execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
                  OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
endif()
find_package(nanobind CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${sources})
target_compile_definitions(_core PRIVATE KERNLET_VERSION="${PROJECT_VERSION}")
target_compile_options(_core PRIVATE ${KERNLET_WARNINGS})
target_include_directories(_core PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src
  ${PROJECT_SOURCE_DIR}/device)
target_include_directories(_core SYSTEM PRIVATE ${KERNLET_CUDA_INCLUDE_DIR})
target_precompile_headers(_core PRIVATE <nanobind/nanobind.h> ${KERNLET_COMMON_HEADERS})
target_link_libraries(_core PRIVATE kernlet::kernlet)
if(SKBUILD)
  install(TARGETS _core LIBRARY DESTINATION kernlet)
endif()
