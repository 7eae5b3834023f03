#pragma once

#include <atomic>
#include <string>

#include "cuda/driver.h"
#include "kernlet/base/place.h"

namespace kernlet::detail {

/// One GPU. Instances live as long as the process.
class Gpu {
 public:
  /// Throws ArgumentValueError if there is no such GPU.
  static const Gpu& get(Device device);

  explicit Gpu(int index);

  CUdevice handle() const { return handle_; }
  int attribute(CUdevice_attribute which) const;
  /// The primary context, which the CUDA runtime and the array libraries share. It is retained at
  /// first use, since a context costs time and memory.
  CUcontext context() const;

  /// Waits for all the GPU's work.
  void wait() const;
  /// Copies after all the GPU's earlier work and before any later, on whichever stream.
  void copy_in_order(void* to, const void* from, std::size_t size) const;

 private:
  CUdevice handle_ = 0;
  mutable std::atomic<CUcontext> context_ = nullptr;
};

/// "sm_90a" for 9.0, "sm_89" for 8.9: the suffix that unlocks a chip's own instructions exists only
/// from Hopper on.
std::string arch_for_capability(int major, int minor);

/// Makes a context current, and puts the thread's own back afterwards.
class ContextScope {
 public:
  /// Keeps the current context if it is on that GPU, even if it is not the primary one.
  explicit ContextScope(const Gpu& gpu);
  explicit ContextScope(CUcontext context);
  ~ContextScope() {
    if (pushed_) pop();
  }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  void push(CUcontext context);
  static void pop() noexcept;

  bool pushed_ = false;
};

}  // namespace kernlet::detail
