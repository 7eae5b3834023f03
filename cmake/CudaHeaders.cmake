# The build needs two headers, cuda.h and nvrtc.h, and links against nothing of CUDA's. They come
# from NVIDIA's wheels, conda or a toolkit. -DKERNLET_CUDA_INCLUDE_DIR=... names the folder outright.

if(NOT KERNLET_CUDA_INCLUDE_DIR)
  if(NOT Python_EXECUTABLE)
    find_package(Python QUIET COMPONENTS Interpreter)
  endif()
  set(hints "")
  if(Python_EXECUTABLE)
    execute_process(
      COMMAND "${Python_EXECUTABLE}" -c
              "import sys; print(*(p + '/nvidia/cu13' for p in sys.path if p), sep=';', end='')"
      OUTPUT_VARIABLE hints)
  endif()
  list(APPEND hints $ENV{CONDA_PREFIX} ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH}
       /usr/local/cuda /opt/cuda)

  function(kernlet_has_cuda_13 result folder)
    if(EXISTS "${folder}/cuda.h")
      file(STRINGS "${folder}/cuda.h" version REGEX "define CUDA_VERSION +13[0-9][0-9][0-9]")
    endif()
    if(NOT version)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()

  find_path(KERNLET_CUDA_INCLUDE_DIR nvrtc.h
    HINTS ${hints}
    PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include
    VALIDATOR kernlet_has_cuda_13)
endif()

if(NOT KERNLET_CUDA_INCLUDE_DIR)
  message(FATAL_ERROR
    "CUDA 13's cuda.h and nvrtc.h were not found under: ${hints}\n"
    "Install them with: pip install \"cuda-toolkit[nvrtc,cudart,crt,cccl]==13.*\"")
endif()
