// What nvcc declares with no include and NVRTC does not. It comes ahead of every source.
//
// These are templates so that a plain function of the same name, from CUDA's headers or from the
// source itself, takes their place.
#pragma once

#ifndef cudaGridDependencySynchronize
template <class = void>
__device__ inline void cudaGridDependencySynchronize() {
  asm volatile("griddepcontrol.wait;" ::: "memory");
}
#endif

#ifndef cudaTriggerProgrammaticLaunchCompletion
template <class = void>
__device__ inline void cudaTriggerProgrammaticLaunchCompletion() {
  asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
}
#endif
