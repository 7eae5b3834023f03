#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "kernlet/jit/global_value.h"
#include "kernlet/launch/kernel.h"

namespace kernlet {

namespace detail {
class ModuleState;
}

/// Several kernels from one binary. They share its variables. Any thread may use it.
class Module {
 public:
  /// Compiles all the kernels together, at first use. Each name is one kernel, so a template's
  /// has its arguments.
  Module(Source source, const std::vector<std::string>& names);
  Module(std::string source, const std::vector<std::string>& names, CompileOptions options = {})
      : Module(Source(std::move(source), std::move(options)), names) {}

  /// A cubin, a fatbin or PTX. The file is read now.
  static Module load(const std::filesystem::path& path);

  /// For a loaded binary, this and operator[] need a GPU.
  std::vector<std::string> names() const;
  Kernel operator[](const std::string& name) const;

  /// Compiles now, for `arch` or else for the current device. Setting or getting a variable takes a
  /// compile of its own, so name those that a machine with no compiler will use.
  void compile(const std::string& arch = {}, const std::vector<std::string>& variables = {}) const;

  /// `value` is checked against the variable's type: a host array, a number, a tuple or bytes. Each
  /// device has its own copy; Device::any() sets them all, also those not yet in use. It waits for
  /// the device's earlier work.
  void set_global(const std::string& name, const Argument& value,
                  Device device = Device::any()) const;
  /// Device::any() means the one device in use, else the current one.
  GlobalValue get_global(const std::string& name, Device device = Device::any()) const;

  /// As for a Kernel. Values that were set for every device travel too; what kernels wrote does
  /// not. Throws ArgumentValueError if a variable was set for one device alone.
  std::string serialize() const;
  static Module deserialize(std::string_view bytes);

  /// The same for all copies of one module.
  const void* identity() const { return state_.get(); }

 private:
  friend class Kernel;

  explicit Module(std::shared_ptr<detail::ModuleState> state);

  struct Kernels;
  std::shared_ptr<detail::ModuleState> state_;
  std::shared_ptr<Kernels> kernels_;
};

}  // namespace kernlet
