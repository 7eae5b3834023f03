#include "launch/dispatcher.h"

#include <algorithm>
#include <bit>

#include "kernlet/cuda/device.h"

namespace kernlet::detail {
namespace {

// Up to nine arguments have a key of their own. Longer calls can share one.
constexpr std::size_t kExactKey = 9;

std::uint64_t key_of(Arguments arguments) {
  std::uint64_t key = 0;
  for (const Argument& argument : arguments) key = std::rotl(key, 7) ^ argument.type_code();
  return key;
}

}  // namespace

const Variant* Dispatcher::find(Device device, Arguments arguments) const {
  const std::uint64_t key = key_of(arguments);
  for (const Variant* v = first_.load(std::memory_order_acquire); v; v = v->next.get()) {
    if (v->device != device) continue;
    if (!v->follows_types) return v;
    if (v->key != key || v->codes.size() != arguments.size()) continue;
    if (arguments.size() <= kExactKey ||
        std::ranges::equal(v->codes, arguments, {}, {}, &Argument::type_code)) {
      return v;
    }
  }
  return nullptr;
}

std::shared_ptr<const CompiledKernel> Dispatcher::compile(const Target& target,
                                                          Arguments arguments) {
  const std::scoped_lock lock(mutex_);
  return resolver_->resolve(target, arguments).compiled;
}

std::shared_ptr<Dispatcher> Dispatcher::specialized(const TemplateArguments& arguments) {
  const std::scoped_lock lock(specialized_mutex_);
  std::shared_ptr<Dispatcher>& child = specialized_[arguments];
  if (!child) child = std::make_shared<Dispatcher>(resolver_->specialize(arguments));
  return child;
}

const Variant& Dispatcher::add(Device device, Arguments arguments) {
  const std::scoped_lock lock(mutex_);
  if (const Variant* found = find(device, arguments)) return *found;
  const auto [compiled, follows_types] = resolver_->resolve({arch_of(device), device}, arguments);
  const Executable* executable = &compiled->on(device);
  std::vector<std::uint8_t> codes(arguments.size());
  std::ranges::transform(arguments, codes.begin(), &Argument::type_code);
  owned_ = std::make_unique<const Variant>(
      device, follows_types, key_of(arguments), std::move(codes), executable,
      BindingPlan(compiled->signature()), compiled, std::move(owned_));
  first_.store(owned_.get(), std::memory_order_release);
  return *owned_;
}

}  // namespace kernlet::detail
