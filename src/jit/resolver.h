#pragma once

#include <memory>
#include <string>

#include "jit/kernel_name.h"
#include "kernlet/compile/source.h"
#include "kernlet/launch/argument.h"
#include "kernlet/launch/compiled_kernel.h"

namespace kernlet::detail {

/// What to compile for.
struct Target {
  std::string arch;
  /// Device::any() when nothing is about to run.
  Device device;
};

struct Resolved {
  std::shared_ptr<const CompiledKernel> compiled;
  /// Whether arguments of other types may get another kernel.
  bool follows_types = false;
};

class ModuleState;

/// What makes a kernel again: a source and a name, or a module.
struct Origin {
  const Source* source = nullptr;
  KernelName name{};
  bool open_ended = false;
  std::shared_ptr<ModuleState> module{};
};

/// Where a Kernel's compiled forms come from. Its dispatcher makes one call at a time.
class Resolver {
 public:
  Resolver() = default;
  virtual ~Resolver() = default;
  Resolver(const Resolver&) = delete;
  Resolver& operator=(const Resolver&) = delete;

  virtual std::string name() const = 0;
  /// The same request gives the same object again.
  virtual Resolved resolve(const Target& target, Arguments arguments) = 0;
  /// The parameters that all of a template's instances have, with marker types for what varies.
  virtual Signature outline(const Target& target) {
    return resolve(target, {}).compiled->signature();
  }
  /// May run beside resolve().
  virtual std::unique_ptr<Resolver> specialize(const TemplateArguments& arguments) const = 0;
  /// The same.
  virtual Origin origin() const = 0;
};

}  // namespace kernlet::detail
