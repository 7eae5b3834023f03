include(FetchContent)
set(INSTALL_GTEST OFF)
FetchContent_Declare(GTest
  GIT_REPOSITORY https://github.com/google/googletest
  GIT_TAG v1.15.2
  GIT_SHALLOW ON
  FIND_PACKAGE_ARGS CONFIG)
FetchContent_MakeAvailable(GTest)

file(GLOB sources CONFIGURE_DEPENDS driver/*.cpp)
add_library(stand_in_driver SHARED ${sources})
target_compile_options(stand_in_driver PRIVATE ${KERNLET_WARNINGS})
target_include_directories(stand_in_driver SYSTEM PUBLIC ${KERNLET_CUDA_INCLUDE_DIR})
# Its calls to itself must not reach a real driver that something else has loaded.
target_link_options(stand_in_driver PRIVATE -Wl,-Bsymbolic-functions)

file(GLOB sources CONFIGURE_DEPENDS emulator/*.cpp)
add_library(emulator SHARED ${sources} ${PROJECT_SOURCE_DIR}/src/cpu/fiber.cpp)
target_compile_options(emulator PRIVATE ${KERNLET_WARNINGS} -O2)
target_include_directories(emulator PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/device)
target_include_directories(emulator SYSTEM PRIVATE ${KERNLET_CUDA_INCLUDE_DIR})

add_library(file_faults SHARED faults/file_faults.cpp)
target_compile_options(file_faults PRIVATE ${KERNLET_WARNINGS} -U_FORTIFY_SOURCE)
target_link_libraries(file_faults PRIVATE ${CMAKE_DL_LIBS})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
add_executable(kernlet_tests ${sources})
target_compile_options(kernlet_tests PRIVATE ${KERNLET_WARNINGS} -O0
  $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
target_precompile_headers(kernlet_tests PRIVATE <gtest/gtest.h> <filesystem>)
target_compile_definitions(kernlet_tests PRIVATE STAND_IN_DRIVER="$<TARGET_FILE:stand_in_driver>")
target_include_directories(kernlet_tests PRIVATE . ${PROJECT_SOURCE_DIR}/src
  ${PROJECT_SOURCE_DIR}/device)
target_link_libraries(kernlet_tests PRIVATE kernlet::kernlet stand_in_driver GTest::gtest)
add_test(NAME kernlet_tests COMMAND kernlet_tests)
