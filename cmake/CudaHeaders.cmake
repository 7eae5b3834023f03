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
              "import sys; print(*(f'{p}/nvidia/{w}' for w in ('cu13', 'cuda_runtime') for p in sys.path if p), sep=';', end='')"
      OUTPUT_VARIABLE hints)
  endif()
  list(APPEND hints $ENV{CONDA_PREFIX} ${CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH}
       /usr/local/cuda /opt/cuda)

  function(kernlet_has_cuda result folder)
    if(EXISTS "${folder}/cuda.h")
      file(STRINGS "${folder}/cuda.h" version REGEX "define CUDA_VERSION +(120[6-9]0|13[0-9][0-9][0-9])")
    endif()
    if(NOT version)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()

  find_path(KERNLET_CUDA_INCLUDE_DIR cuda.h
    HINTS ${hints}
    PATH_SUFFIXES include targets/x86_64-linux/include targets/sbsa-linux/include
    VALIDATOR kernlet_has_cuda)
endif()

if(NOT KERNLET_CUDA_INCLUDE_DIR)
  message(FATAL_ERROR
    "The cuda.h and nvrtc.h of CUDA 12.6 or later were not found under: ${hints}\n"
    "Install them with: pip install \"cuda-toolkit[nvrtc,cudart,crt,cccl]==13.*\"")
endif()

# In CUDA 12, NVRTC's wheel has a folder of its own.
if(NOT EXISTS "${KERNLET_CUDA_INCLUDE_DIR}/nvrtc.h")
  list(APPEND KERNLET_CUDA_INCLUDE_DIR "${KERNLET_CUDA_INCLUDE_DIR}/../../cuda_nvrtc/include")
endif()
