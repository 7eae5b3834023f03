#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "check/enabled.h"
#include "jit/resolver.h"
#include "launch/binding.h"
#include "launch/executable.h"

namespace kernlet::detail {

/// What calls on one device run: all of them, or those whose arguments have certain types.
struct Variant {
  Device device;
  /// Of the arguments' types, if they matter.
  std::optional<std::uint64_t> key;
  const Executable* executable;
  std::vector<std::uint32_t> written;
  /// For a call that has lists of arrays.
  std::vector<std::uint32_t> written_through_tables;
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
  Origin origin() const { return resolver_->origin(); }
  /// The same arguments give the same dispatcher, so specialising in a loop compiles once.
  std::shared_ptr<Dispatcher> specialized(const TemplateArguments& arguments);

  /// It sets `written` before the kernel runs, since one on the CPU may fail halfway.
  void launch(const LaunchConfig& config, Arguments arguments, WrittenArguments& written,
              LaunchRecorder* recorder = nullptr);
  /// The same for a kernel that is not kernlet's own, so that checking applies to it.
  void launch_for_user(const LaunchConfig& config, Arguments arguments, WrittenArguments& written,
                       LaunchRecorder* recorder) {
    if (is_checking()) [[unlikely]] {
      launch_checked(config, arguments, written, recorder);
    } else {
      launch(config, arguments, written, recorder);
    }
  }
  /// An empty `arch` means that of the device that a launch would use.
  std::shared_ptr<const CompiledKernel> compile(const std::string& arch, Arguments examples);
  /// For the default device.
  Signature outline();

 private:
  /// The variant that takes the call, which is then bound to it. `device` may be Device::any().
  const Variant* find(Device device, Binding& binding) const;
  const Variant& variant_for(const LaunchConfig& config, Binding& binding);
  [[gnu::cold]] void launch_checked(const LaunchConfig& config, Arguments arguments,
                                    WrittenArguments& written, LaunchRecorder* recorder);
  [[gnu::cold]] const Variant& add(Device device, Binding& binding);

  // Variants are only ever added, at the front, so launches read the list with no lock.
  std::atomic<const Variant*> first_ = nullptr;
  std::atomic<bool> follows_types_ = false;
  std::string name_;
  std::mutex mutex_;  // Guards the following, and is held while compiling.
  std::unique_ptr<Resolver> resolver_;
  std::unique_ptr<const Variant> owned_;
  /// By kernel and device index. Variants for other types of argument may share one.
  std::map<std::pair<const CompiledKernel*, int>, std::unique_ptr<Executable>> executables_;

  std::mutex specialized_mutex_;  // Never held for long.
  std::map<TemplateArguments, std::shared_ptr<Dispatcher>> specialized_;
};

}  // namespace kernlet::detail
