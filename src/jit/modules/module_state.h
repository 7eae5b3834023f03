#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "jit/modules/module_code.h"
#include "kernlet/jit/global_value.h"

namespace kernlet::detail {

/// A module's code, and its variables on each device. Any thread may use it.
class ModuleState {
 public:
  /// The bytes of variables, by name.
  using Values = std::map<std::string, std::string>;

  explicit ModuleState(std::unique_ptr<ModuleCode> code, Values everywhere = {})
      : code_(std::move(code)), everywhere_(std::move(everywhere)) {}

  void compile(const Target& target, const std::vector<std::string>& variables);
  void save(RecordWriter& bytes);

  std::vector<std::string> names();
  /// The kernel's index among names(). Throws ArgumentValueError if there is none.
  std::size_t find(const std::string& name);
  std::shared_ptr<const CompiledKernel> kernel(std::size_t index, const Target& target);

  void set_global(const std::string& name, const Argument& value, Device device);
  GlobalValue get_global(const std::string& name, Device device);

 private:
  struct Located {
    const Image& image;
    VariableInfo variable;
    Image::Storage storage;
  };

  Located locate(const std::string& name, Device device);
  void write(const std::string& name, const std::string& bytes, Device device);
  void start_using(Device device);

  std::mutex mutex_;  // Guards all the rest, and is held while compiling.
  std::unique_ptr<ModuleCode> code_;
  std::vector<Device> in_use_;
  /// The values that were set for every device, for those that come into use later.
  Values everywhere_;
  std::set<std::string> set_on_one_;
};

/// For a Kernel that is the module's `index`-th.
std::unique_ptr<Resolver> module_resolver(std::shared_ptr<ModuleState> module, std::size_t index);

}  // namespace kernlet::detail
