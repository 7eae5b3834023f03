#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "kernlet/compile/source.h"
#include "kernlet/launch/compiled_kernel.h"
#include "launch/binding.h"
#include "launch/executable.h"

namespace kernlet::detail {

/// What a call on one device runs.
struct Variant {
  Device device;
  std::shared_ptr<const CompiledKernel> compiled;
  BindingPlan plan;
  const Executable* executable;
  std::unique_ptr<const Variant> next;
};

/// Finds the variant for a call, and compiles it if it is new.
class Dispatcher {
 public:
  Dispatcher(Source source, std::string name)
      : source_(std::move(source)), name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  const Variant& variant(Device device) {
    const Variant* found = find(device);
    return found ? *found : add(device);
  }

  std::shared_ptr<const CompiledKernel> compile(const std::string& arch);

 private:
  const Variant* find(Device device) const {
    const Variant* variant = first_.load(std::memory_order_acquire);
    while (variant && variant->device != device) variant = variant->next.get();
    return variant;
  }
  const Variant& add(Device device);

  Source source_;
  std::string name_;

  // Variants are only ever added, at the front, so launches read the list with no lock.
  std::atomic<const Variant*> first_ = nullptr;
  std::recursive_mutex mutex_;  // Guards the following, and is held while compiling.
  std::unique_ptr<const Variant> owned_;
  std::map<std::string, std::shared_ptr<const CompiledKernel>> by_arch_;
};

}  // namespace kernlet::detail
