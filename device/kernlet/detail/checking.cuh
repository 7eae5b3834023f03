// What a checked launch on a GPU shares with the host, and the function that judges each access
// that the inline test has not passed. src/check/gpu adds those tests to a kernel's PTX.
#pragma once

namespace kernlet_check {

constexpr unsigned kl_most_regions = 4096;

// An origin says where a pointer came from: a region by its index, or a variable by a number past
// those. It is added and subtracted as its pointer is, and the square in its high half keeps a sum
// of different origins from looking like one.
#define KERNLET_ORIGIN(kl_number) ((kl_number) + ((kl_number) * (kl_number) << 16))

/// The memory of one argument, or of one array in a list. Region 0 is empty.
struct KlRegion {
  unsigned long long kl_begin, kl_readable, kl_writable;
  /// Of a table of pointers: the region of its first array.
  unsigned long long kl_first_item;
};

enum KlFaultKind : unsigned { kl_none, kl_bounds, kl_alignment, kl_read_only };

struct KlFindings {
  unsigned kl_kind, kl_site, kl_number, kl_bytes, kl_thread;
  /// Whether an access had no origin, and whether it was then in no region.
  unsigned kl_lost_origin, kl_used_other_memory;
  unsigned long long kl_block, kl_address, kl_begin, kl_size;
};

struct KlState {
  KlFindings kl_findings;
  unsigned kl_region_count, kl_may_have_other_pointers;
  /// Those past the count are empty.
  KlRegion kl_regions[kl_most_regions + 1];
  /// The tables of the launch's lists: the pointer for each region.
  unsigned long long kl_pointers[kl_most_regions];
};

enum KlFlags : unsigned {
  kl_writes = 1,
  kl_is_global = 2,
  kl_is_generic = 4,
  kl_alignment_unit = 256
};

}  // namespace kernlet_check

#ifdef __CUDACC__
extern "C" {

__device__ kernlet_check::KlState kernlet_check_state;

/// Whether the access may be made. `kl_begin` and `kl_size` are what its origin allows it.
__device__ __noinline__ unsigned kernlet_check_access(unsigned long long kl_address,
                                                      unsigned long long kl_begin,
                                                      unsigned long long kl_size,
                                                      unsigned kl_origin, unsigned kl_bytes,
                                                      unsigned kl_flags, unsigned kl_site) {
  using namespace kernlet_check;
  KlState& kl_state = kernlet_check_state;
  KlFindings& kl_found = kl_state.kl_findings;
  const auto kl_is_in = [&](unsigned long long kl_start, unsigned long long kl_length) {
    return kl_address - kl_start < kl_length && kl_address - kl_start + kl_bytes <= kl_length;
  };
  if (kl_bytes == 0) return 1;
  unsigned kl_number = kl_origin & 0xffff;
  if (kl_origin != KERNLET_ORIGIN(kl_number)) kl_number = 0;
  KlFaultKind kl_kind = kl_none;
  const void* kl_pointer = reinterpret_cast<void*>(kl_address);
  const bool kl_is_any = (kl_flags & kl_is_generic) != 0;
  if (kl_number != 0) {
    const KlRegion& kl_region = kl_state.kl_regions[kl_number < kl_most_regions ? kl_number : 0];
    if (!kl_is_in(kl_begin, kl_size))
      kl_kind = kl_is_in(kl_region.kl_begin, kl_region.kl_readable) ? kl_read_only : kl_bounds;
    // Of two pointers that it has found equal, the compiler may use either.
    for (unsigned kl_i = 1; kl_i < kl_state.kl_region_count && kl_kind == kl_read_only; ++kl_i) {
      if (kl_is_in(kl_state.kl_regions[kl_i].kl_begin, kl_state.kl_regions[kl_i].kl_writable))
        kl_kind = kl_none;
    }
  } else if (kl_is_any && (__isLocal(kl_pointer) || __isGridConstant(kl_pointer))) {
    return 1;
  } else if ((kl_flags & kl_is_global) != 0 || (kl_is_any && __isGlobal(kl_pointer))) {
    kl_kind = kl_bounds;
    for (unsigned kl_i = 1; kl_i < kl_state.kl_region_count && kl_kind != kl_none; ++kl_i) {
      const KlRegion& kl_region = kl_state.kl_regions[kl_i];
      if (!kl_is_in(kl_region.kl_begin, kl_region.kl_readable)) continue;
      kl_number = kl_i;
      kl_kind = (kl_flags & kl_writes) != 0 && kl_region.kl_writable == 0 ? kl_read_only : kl_none;
    }
    if (kl_kind == kl_none) kl_found.kl_lost_origin = 1;
    if (kl_kind == kl_bounds && kl_state.kl_may_have_other_pointers != 0 && kl_address >= 65536) {
      kl_kind = kl_none;
      kl_found.kl_used_other_memory = 1;
    }
  } else {
    kl_found.kl_lost_origin = 1;
  }
  if (kl_kind == kl_none) {
    kl_bytes = kl_flags / kl_alignment_unit;
    if ((kl_address & (kl_bytes - 1)) == 0) return 1;
    kl_kind = kl_alignment;
  }
  if (atomicCAS(&kl_found.kl_kind, kl_none, kl_kind) != kl_none) return 0;
  kl_found.kl_site = kl_site;
  kl_found.kl_number = kl_number;
  kl_found.kl_bytes = kl_bytes;
  kl_found.kl_thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  kl_found.kl_block = (1ULL * blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  kl_found.kl_address = kl_address;
  kl_found.kl_begin = kl_begin;
  kl_found.kl_size = kl_size;
  return 0;
}

// Nothing calls it until the PTX has been rewritten. This keeps it, and has it declared first.
__device__ auto kernlet_check_kept = &kernlet_check_access;
}
#endif
