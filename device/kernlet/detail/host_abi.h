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

/// One for each library and worker thread.
struct KernletPlace {
  unsigned* thread;  ///< threadIdx
  unsigned* block;   ///< blockIdx
};

struct KernletLaunch {
  unsigned grid[3];
  unsigned block[3];
  void** parameters;
  unsigned long long (*wait)(KernletWait what, unsigned mask, unsigned long long value,
                             unsigned source);
  /// Ends the launch. It does not return.
  void (*fail)(const char* what, const char* file, unsigned line);
};

struct KernletEntry {
  unsigned version;
  /// Prepares the calling worker thread.
  KernletPlace (*enter)(const KernletLaunch* launch);
  /// Runs the kernel for the current thread of the current block.
  void (*run_thread)();
  /// Runs it for each thread of the current block in turn. Only for kernels that never wait.
  void (*run_block)();
};
}
