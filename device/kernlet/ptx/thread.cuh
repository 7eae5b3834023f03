// Small things that a thread or a warp does. Shared memory is named by 32-bit addresses.
#pragma once

namespace kernlet::ptx {

__device__ inline unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

/// True in one lane of the warp, and always the same one.
__device__ inline bool elect_one() {
  unsigned chosen;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }"
               : "=r"(chosen));
  return chosen != 0;
}

/// For a programmatic dependent launch. It waits for the stream's previous kernel, and then lets
/// the next one start.
__device__ inline void wait_for_previous_grid_and_trigger_next() {
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
}

/// These move registers between warpgroups. Every thread of a warpgroup calls them.
template <int kCount>
__device__ inline void give_up_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kCount));
}
template <int kCount>
__device__ inline void take_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kCount));
}

}  // namespace kernlet::ptx
