#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "launch/binding.h"
#include "launch/executable.h"
#include "launch/resolver.h"

namespace kernlet::detail {

/// What calls on one device run: all of them, or those whose arguments have certain types.
struct Variant {
  Device device;
  bool follows_types;
  /// The type codes of the arguments, as one integer and in full.
  std::uint64_t key;
  std::vector<std::uint8_t> codes;
  const Executable* executable;
  BindingPlan plan;
  std::shared_ptr<const CompiledKernel> compiled;
  std::unique_ptr<const Variant> next;
};

/// Finds the variant for a call, and has it compiled if it is new.
class Dispatcher {
 public:
  explicit Dispatcher(std::unique_ptr<Resolver> resolver)
      : name_(resolver->name()), resolver_(std::move(resolver)) {}

  const std::string& name() const { return name_; }
  /// The same arguments give the same dispatcher, so specialising in a loop compiles once.
  std::shared_ptr<Dispatcher> specialized(const TemplateArguments& arguments);

  const Variant& variant(Device device, Arguments arguments) {
    const Variant* found = first_.load(std::memory_order_acquire);
    if (found && found->device == device && !found->follows_types) return *found;
    found = find(device, arguments);
    return found ? *found : add(device, arguments);
  }

  std::shared_ptr<const CompiledKernel> compile(const Target& target, Arguments arguments);

 private:
  const Variant* find(Device device, Arguments arguments) const;
  const Variant& add(Device device, Arguments arguments);

  // Variants are only ever added, at the front, so launches read the list with no lock.
  std::atomic<const Variant*> first_ = nullptr;
  std::string name_;
  std::mutex mutex_;  // Guards the following, and is held while compiling.
  std::unique_ptr<Resolver> resolver_;
  std::unique_ptr<const Variant> owned_;

  std::mutex specialized_mutex_;  // Never held for long.
  std::map<TemplateArguments, std::shared_ptr<Dispatcher>> specialized_;
};

}  // namespace kernlet::detail
