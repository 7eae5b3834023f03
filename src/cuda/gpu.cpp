#include "cuda/gpu.h"

#include <deque>

#include "base/text.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"

namespace kernlet::detail {

const Gpu& Gpu::get(Device device) {
  driver();
  static const auto* const all = [] {
    auto* gpus = new std::deque<Gpu>;
    for (int i = 0; i < gpu_count(); ++i) gpus->emplace_back(i);
    return gpus;
  }();
  const auto index = static_cast<std::size_t>(device.index());
  if (index >= all->size()) {
    throw ArgumentValueError(cat("Expected one of this process's ", counted(all->size(), "GPU"),
                                 ", numbered from 0, got ", device.to_string(),
                                 ". Check the device and CUDA_VISIBLE_DEVICES."));
  }
  return (*all)[index];
}

Gpu::Gpu(int index) { check(driver().cuDeviceGet(&handle_, index), "cuDeviceGet"); }

int Gpu::attribute(CUdevice_attribute which) const {
  int value = 0;
  check(driver().cuDeviceGetAttribute(&value, which, handle_), "cuDeviceGetAttribute");
  return value;
}

CUcontext Gpu::context() const {
  CUcontext context = context_.load(std::memory_order_acquire);
  if (!context) {
    // Threads that race here retain the same context twice, which is harmless.
    check(driver().cuDevicePrimaryCtxRetain(&context, handle_), "cuDevicePrimaryCtxRetain");
    context_.store(context, std::memory_order_release);
  }
  return context;
}

void Gpu::wait() const {
  const ContextScope scope(*this);
  check(driver().cuCtxSynchronize(), "cuCtxSynchronize");
}

void Gpu::copy_in_order(void* to, const void* from, std::size_t size) const {
  const ContextScope scope(*this);
  wait();
  check(driver().cuMemcpy(reinterpret_cast<CUdeviceptr>(to), reinterpret_cast<CUdeviceptr>(from),
                          size),
        "cuMemcpy");
  // cuMemcpy may return while the bytes are still on their way.
  check(driver().cuStreamSynchronize(nullptr), "cuStreamSynchronize");
}

std::string arch_for_capability(int major, int minor) {
  return cat("sm_", major, minor, major >= 9 ? "a" : "");
}

ContextScope::ContextScope(const Gpu& gpu) {
  const Driver& cuda = driver();
  CUcontext current = nullptr;
  check(cuda.cuCtxGetCurrent(&current), "cuCtxGetCurrent");
  if (current == gpu.context()) return;
  CUdevice device = 0;
  if (current && cuda.cuCtxGetDevice(&device) == CUDA_SUCCESS && device == gpu.handle()) return;
  push(gpu.context());
}

ContextScope::ContextScope(CUcontext context) { push(context); }

void ContextScope::push(CUcontext context) {
  check(driver().cuCtxPushCurrent(context), "cuCtxPushCurrent");
  pushed_ = true;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the driver opened before the push
void ContextScope::pop() noexcept {
  CUcontext popped = nullptr;
  driver().cuCtxPopCurrent(&popped);
}

}  // namespace kernlet::detail
