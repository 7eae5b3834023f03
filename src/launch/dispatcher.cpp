#include "launch/dispatcher.h"

#include "kernlet/cuda/device.h"
#include "launch/program.h"

namespace kernlet::detail {

std::shared_ptr<const CompiledKernel> Dispatcher::compile(const std::string& arch) {
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const CompiledKernel>& compiled = by_arch_[arch];
  if (!compiled) compiled = compile_kernels(source_, arch, {&name_, 1}).front();
  return compiled;
}

const Variant& Dispatcher::add(Device device) {
  const std::scoped_lock lock(mutex_);
  if (const Variant* found = find(device)) return *found;
  std::shared_ptr<const CompiledKernel> compiled = compile(arch_of(device));
  const Executable* executable = &compiled->on(device);
  owned_ = std::make_unique<const Variant>(device, compiled, BindingPlan(compiled->signature()),
                                           executable, std::move(owned_));
  first_.store(owned_.get(), std::memory_order_release);
  return *owned_;
}

}  // namespace kernlet::detail
