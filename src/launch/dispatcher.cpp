#include "launch/dispatcher.h"

#include <algorithm>

#include "compile/binary_facts.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"
#include "launch/gpu_executable.h"
#include "launch/host_executable.h"
#include "launch/placement.h"
#include "launch/pointer_tables.h"

namespace kernlet::detail {
namespace {

/// The type codes of the first eight arguments. Binding checks those of all.
std::uint64_t key_of(Arguments arguments) {
  std::uint64_t key = 0;
  for (const Argument& argument : arguments.first(std::min<std::size_t>(arguments.size(), 8))) {
    key = key << 8 | argument.type_code();
  }
  return key;
}

std::vector<std::uint32_t> written_by(const CompiledKernel& kernel, bool through_tables) {
  constexpr std::uint32_t kTensorMapBytes = 128;
  const auto may_write = [&](const Parameter& parameter) {
    if (through_tables && parameter.table_entry) return !parameter.table_entry->is_const;
    if (parameter.kind == Parameter::Kind::Pointer || parameter.kind == Parameter::Kind::View)
      return !parameter.is_const;
    if (parameter.size == kTensorMapBytes)
      return may_store_by_tma(kernel.binary(), kernel.symbol());
    return parameter.kind == Parameter::Kind::Sized;
  };
  std::vector<std::uint32_t> positions;
  for (std::uint32_t i = 0; i < kernel.signature().parameters.size(); ++i) {
    if (may_write(kernel.signature().parameters[i])) positions.push_back(i);
  }
  return positions;
}

}  // namespace

inline const Variant* Dispatcher::find(Device device, Binding& binding) const {
  const Variant* variant = first_.load(std::memory_order_acquire);
  const std::uint64_t key =
      follows_types_.load(std::memory_order_relaxed) ? key_of(binding.arguments()) : 0;
  for (; variant; variant = variant->next.get()) {
    if ((variant->key && variant->key != key) || (!device.is_any() && variant->device != device))
      continue;
    if (binding.bind(variant->plan)) return variant;
  }
  return nullptr;
}

inline const Variant& Dispatcher::variant_for(const LaunchConfig& config, Binding& binding) {
  const Variant* variant = find(config.device, binding);
  if (!variant || (!binding.is_placed() && config.device.is_any())) [[unlikely]] {
    const Device device = launch_device(name_, config, binding.arguments());
    if (!variant || variant->device != device) variant = find(device, binding);
    if (!variant) variant = &add(device, binding);
  }
  return *variant;
}

void Dispatcher::launch(const LaunchConfig& config, Arguments arguments, WrittenArguments& written,
                        LaunchRecorder* recorder) {
  Binding binding(arguments);
  const Variant* variant = &variant_for(config, binding);
  if (binding.has_tables()) [[unlikely]] {
    written = variant->written_through_tables;
    launch_with_tables(*variant, config, binding, recorder);
    return;
  }
  written = variant->written;
  variant->executable->run(config, binding, recorder);
}

void Dispatcher::launch_checked(const LaunchConfig& config, Arguments arguments,
                                WrittenArguments& written, LaunchRecorder* recorder) {
  Binding binding(arguments);
  const Variant& variant = variant_for(config, binding);
  if (!recorder) {
    written = binding.has_tables() ? variant.written_through_tables : variant.written;
    if (variant.executable->run_checked(config, arguments, written)) return;
  }
  launch(config, arguments, written, recorder);
}

std::shared_ptr<const CompiledKernel> Dispatcher::compile(const std::string& arch,
                                                          Arguments examples) {
  const Target target{arch.empty() ? arch_of(launch_device(name_, {}, examples)) : arch,
                      Device::any()};
  const std::scoped_lock lock(mutex_);
  std::shared_ptr<const CompiledKernel> compiled = resolver_->resolve(target, examples).compiled;
  if (!examples.empty()) require_fit(compiled->name(), compiled->signature(), examples);
  compile_table_writer(*compiled);
  return compiled;
}

Signature Dispatcher::outline() {
  const Target target{arch_of(default_device()), Device::any()};
  const std::scoped_lock lock(mutex_);
  return resolver_->outline(target);
}

std::shared_ptr<Dispatcher> Dispatcher::specialized(const TemplateArguments& arguments) {
  const std::scoped_lock lock(specialized_mutex_);
  std::shared_ptr<Dispatcher>& child = specialized_[arguments];
  if (!child) child = std::make_shared<Dispatcher>(resolver_->specialize(arguments));
  return child;
}

// The call is either new or wrong.
const Variant& Dispatcher::add(Device device, Binding& binding) {
  const std::scoped_lock lock(mutex_);
  if (const Variant* found = find(device, binding)) return *found;
  const Arguments arguments = binding.arguments();
  const auto [compiled, follows_types] = resolver_->resolve({arch_of(device), device}, arguments);
  require_fit(compiled->name(), compiled->signature(), arguments);
  BindingPlan plan(compiled->signature(), device, follows_types ? &arguments : nullptr);
  if (!binding.bind(plan)) throw Error(name_ + ": the arguments changed during the call.");
  std::unique_ptr<Executable>& executable = executables_[{compiled.get(), device.index()}];
  if (!executable)
    executable = device.is_host() ? load_on_host(*compiled) : load_on_gpu(*compiled, device);
  if (follows_types) follows_types_ = true;
  owned_ = std::make_unique<const Variant>(
      device, follows_types ? std::optional(key_of(arguments)) : std::nullopt, executable.get(),
      written_by(*compiled, false), written_by(*compiled, true), std::move(plan), compiled,
      std::move(owned_));
  first_.store(owned_.get(), std::memory_order_release);
  return *owned_;
}

}  // namespace kernlet::detail
