#include "kernlet/launch/compiled_kernel.h"

#include "launch/executable.h"

namespace kernlet {

CompiledKernel::CompiledKernel(Description description) : description_(std::move(description)) {}

CompiledKernel::~CompiledKernel() = default;

const detail::Executable& CompiledKernel::on(Device device) const {
  const std::scoped_lock lock(mutex_);
  std::unique_ptr<detail::Executable>& executable = loaded_[device.index()];
  if (!executable) executable = load(device);
  return *executable;
}

}  // namespace kernlet
