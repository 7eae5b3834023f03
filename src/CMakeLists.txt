set(KERNLET_COMMON_HEADERS <algorithm> <array> <atomic> <charconv> <chrono> <cmath> <filesystem>
  <functional> <map> <memory> <mutex> <optional> <span> <string> <vector>)
set(KERNLET_COMMON_HEADERS ${KERNLET_COMMON_HEADERS} PARENT_SCOPE)

# One target for each layer: all the sources in its folder, and the layers that it may use.
function(kernlet_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.cpp)
  add_library(kernlet_${name} STATIC ${sources})
  target_compile_features(kernlet_${name} PUBLIC cxx_std_20)
  target_compile_options(kernlet_${name} PRIVATE ${KERNLET_WARNINGS})
  target_include_directories(kernlet_${name}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
           $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE ${CMAKE_CURRENT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/device)
  target_include_directories(kernlet_${name} SYSTEM PRIVATE ${KERNLET_CUDA_INCLUDE_DIR})
  target_link_libraries(kernlet_${name} PUBLIC ${ARGN})
  # The standard headers are read once, for all layers.
  if(name STREQUAL "base")
    target_precompile_headers(kernlet_base PRIVATE ${KERNLET_COMMON_HEADERS})
  elseif(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(kernlet_${name} REUSE_FROM kernlet_base)
  endif()
  set_property(GLOBAL APPEND PROPERTY KERNLET_LAYERS kernlet_${name})
endfunction()

kernlet_layer(base Threads::Threads ${CMAKE_DL_LIBS})
kernlet_layer(os kernlet_base)
kernlet_layer(cuda kernlet_os)
kernlet_layer(compile kernlet_os)
kernlet_layer(cache kernlet_os)
kernlet_layer(cpu kernlet_os)
kernlet_layer(expr kernlet_base)
kernlet_layer(jit kernlet_cuda kernlet_compile kernlet_cache)
kernlet_layer(check kernlet_jit kernlet_cpu)
kernlet_layer(launch kernlet_check)
kernlet_layer(sequence kernlet_launch)
kernlet_layer(tune kernlet_launch)
kernlet_layer(gemm kernlet_tune kernlet_expr)
# The plain-C structs are filled a few fields at a time, and the rest are meant to be zero.
target_compile_options(kernlet_gemm PRIVATE -Wno-missing-field-initializers)

file(GLOB_RECURSE device_headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/device/*)
set(embedded ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
add_custom_command(
  OUTPUT ${embedded}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/device -DOUTPUT=${embedded}
          -P ${PROJECT_SOURCE_DIR}/cmake/EmbedHeaders.cmake
  DEPENDS ${device_headers} ${PROJECT_SOURCE_DIR}/cmake/EmbedHeaders.cmake
  VERBATIM)
target_sources(kernlet_compile PRIVATE ${embedded})
set_source_files_properties(${embedded} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(kernlet INTERFACE)
add_library(kernlet::kernlet ALIAS kernlet)
target_link_libraries(kernlet INTERFACE kernlet_gemm kernlet_sequence)
