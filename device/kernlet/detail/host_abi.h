// The plain-C interface between src/cpu and a kernel's shared library.
#pragma once

extern "C" {

enum : unsigned { kKernletHostVersion = 1 };

/// What a thread waits for.
enum KernletWait : unsigned {
  kKernletBarrier,     ///< The block. Gives (threads that came << 32) + those with a value.
  kKernletSyncWarp,    ///< The lanes of the mask, as do the next three.
  kKernletShuffle,     ///< Gives the value of lane `source`, or 0 if that took no part.
  kKernletBallot,      ///< Gives (lanes that came << 32) + those with a value.
  kKernletMatch,       ///< Gives (lanes that came << 32) + those with an equal value.
  kKernletActiveMask,  ///< Gives the lanes that stop here too; the value names the place.
};

/// Indices go by value. If the addresses of threadIdx and its kin left the library, every store of
/// a kernel might change them, and its loop could not keep them in registers.
struct KernletIndex {
  unsigned x, y, z;
};

struct KernletLaunch {
  KernletIndex grid;
  KernletIndex block;
  void** parameters;
  unsigned long long (*wait)(KernletWait what, unsigned mask, unsigned long long value,
                             unsigned source);
  /// Ends the launch. It does not return.
  void (*fail)(const char* what, const char* file, unsigned line, KernletIndex thread);
};

struct KernletEntry {
  unsigned version;
  /// Prepares the calling worker thread for a block.
  void (*enter)(const KernletLaunch* launch, KernletIndex block);
  /// Runs the kernel for one thread of that block.
  void (*run_thread)(KernletIndex thread);
  /// Runs it for each thread in turn. Only for kernels that never wait.
  void (*run_block)();
};
}
