#include "kernlet/launch/module.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "base/files.h"
#include "base/text.h"
#include "base/tracing.h"
#include "compile/source_pack.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"
#include "launch/globals.h"
#include "launch/module_code.h"
#include "launch/saved_format.h"

namespace kernlet {
namespace detail {

/// A module's code, and its variables on each device.
class ModuleState {
 public:
  using Values = std::map<std::string, std::string>;

  explicit ModuleState(std::unique_ptr<ModuleCode> code, Values everywhere = {})
      : code_(std::move(code)), everywhere_(std::move(everywhere)) {}

  void compile(const Target& target, const std::vector<std::string>& variables) {
    const std::scoped_lock lock(mutex_);
    code_->image(target);
    for (const auto& [name, bytes] : everywhere_) code_->variable(name, target);
    for (const std::string& name : variables) code_->variable(name, target);
  }

  void save(RecordWriter& bytes) {
    const std::scoped_lock lock(mutex_);
    if (!set_on_one_.empty()) {
      throw ArgumentValueError(cat("The module cannot be saved: ", join(set_on_one_, ", "),
                                   " was set for one device alone, and would be lost. Set it "
                                   "without device=, or after the module has arrived."));
    }
    code_->save(bytes);
    bytes.pairs(everywhere_);
  }

  std::vector<std::string> names() {
    const std::scoped_lock lock(mutex_);
    return code_->names();
  }

  std::size_t find(const std::string& name) {
    const std::scoped_lock lock(mutex_);
    if (const std::optional<std::size_t> index = code_->find(name)) return *index;
    throw ArgumentValueError(
        cat("The module has no kernel '", name, "'. It has: ", join(code_->names(), ", "), '.'));
  }

  std::shared_ptr<const CompiledKernel> kernel(std::size_t index, const Target& target) {
    const std::scoped_lock lock(mutex_);
    if (!target.device.is_any()) start_using(target.device);
    return code_->kernel(index, target);
  }

  void set_global(const std::string& name, const Argument& value, Device device) {
    const std::scoped_lock lock(mutex_);
    const Device first = device.is_any() && !in_use_.empty() ? in_use_.front() : device;
    const Located found = locate(name, first.is_any() ? default_device() : first);
    const std::vector<std::byte> encoded =
        encode_global(name, found.variable, found.storage.size, value);
    std::string bytes(reinterpret_cast<const char*>(encoded.data()), encoded.size());
    if (!device.is_any()) start_using(device);
    for (const Device place : in_use_) {
      if (device.is_any() || place == device) write(name, bytes, place);
    }
    if (device.is_any()) {
      everywhere_[name] = std::move(bytes);
      set_on_one_.erase(name);
    } else {
      set_on_one_.insert(name);
    }
  }

  GlobalValue get_global(const std::string& name, Device device) {
    const std::scoped_lock lock(mutex_);
    if (device.is_any()) device = in_use_.size() == 1 ? in_use_.front() : default_device();
    start_using(device);
    const Located found = locate(name, device);
    std::vector<std::byte> bytes(found.storage.size);
    found.image.copy(bytes.data(), found.storage.address, bytes.size(), device);
    return decode_global(found.variable, std::move(bytes));
  }

 private:
  struct Located {
    const Image& image;
    VariableInfo variable;
    Image::Storage storage;
  };

  Located locate(const std::string& name, Device device) {
    const Target target{arch_of(device), device};
    const Image& image = code_->image(target);
    const VariableInfo variable = code_->variable(name, target);
    if (const auto storage = image.variable(variable.symbol, device))
      return {image, variable, *storage};
    throw ArgumentValueError(cat("The module's binary has no variable '", name,
                                 "'. Check the spelling, ",
                                 "and declare it __device__ or __constant__, without static."));
  }

  void write(const std::string& name, const std::string& bytes, Device device) {
    const Located found = locate(name, device);
    if (found.storage.size != bytes.size()) {
      throw ArgumentValueError(cat("The variable ", name, " has another size on ",
                                   device.to_string(), ". Set it for each device by itself."));
    }
    found.image.copy(found.storage.address, bytes.data(), bytes.size(), device);
  }

  void start_using(Device device) {
    if (std::ranges::find(in_use_, device) != in_use_.end()) return;
    code_->image({arch_of(device), device});
    for (const auto& [name, bytes] : everywhere_) write(name, bytes, device);
    in_use_.push_back(device);
  }

  std::mutex mutex_;  // Guards all the rest, and is held while compiling.
  std::unique_ptr<ModuleCode> code_;
  std::vector<Device> in_use_;
  /// The values that were set for every device, for those that come into use later.
  Values everywhere_;
  std::set<std::string> set_on_one_;
};

namespace {

class ModuleResolver final : public Resolver {
 public:
  ModuleResolver(std::shared_ptr<ModuleState> module, std::size_t index)
      : module_(std::move(module)), index_(index) {}

  std::string name() const override { return module_->names()[index_]; }
  Resolved resolve(const Target& target, Arguments) override {
    return {module_->kernel(index_, target)};
  }

  Origin origin() const override { return {.module = module_}; }

  std::unique_ptr<Resolver> specialize(const TemplateArguments&) const override {
    throw ArgumentTypeError(cat(name(),
                                " is compiled with its module, and cannot be specialized. List ",
                                "the instantiation among the module's names, or use a Kernel."));
  }

 private:
  std::shared_ptr<ModuleState> module_;
  std::size_t index_;
};

}  // namespace
}  // namespace detail

// Apart from the state, because each kernel holds that.
struct Module::Kernels {
  std::mutex mutex;
  std::map<std::string, Kernel> by_name;
};

Module::Module(std::shared_ptr<detail::ModuleState> state)
    : state_(std::move(state)), kernels_(std::make_shared<Kernels>()) {}

Module::Module(Source source, const std::vector<std::string>& names)
    : Module(std::make_shared<detail::ModuleState>(
          detail::code_from_source(std::move(source), names))) {}

Module Module::load(const std::filesystem::path& path) {
  return Module(std::make_shared<detail::ModuleState>(
      detail::code_from_binary(detail::read_file(path, "binary"), path.string())));
}

std::vector<std::string> Module::names() const { return state_->names(); }

Kernel Module::operator[](const std::string& name) const {
  const std::scoped_lock lock(kernels_->mutex);
  if (const auto found = kernels_->by_name.find(name); found != kernels_->by_name.end())
    return found->second;
  const Kernel kernel(std::make_unique<detail::ModuleResolver>(state_, state_->find(name)));
  return kernels_->by_name.emplace(name, kernel).first->second;
}

void Module::compile(const std::string& arch, const std::vector<std::string>& variables) const {
  state_->compile({arch.empty() ? arch_of(default_device()) : arch, Device::any()}, variables);
}

std::string Module::serialize() const {
  detail::RecordWriter bytes;
  state_->save(bytes);
  return detail::wrap_saved(detail::kSavedModule, bytes);
}

Module Module::deserialize(std::string_view saved) {
  detail::RecordReader bytes = detail::unwrap_saved(detail::kSavedModule, saved);
  std::unique_ptr<detail::ModuleCode> code;
  if (bytes.text() == "source") {
    Source source = detail::SourcePack::read(bytes);
    code = detail::code_from_source(std::move(source), bytes.texts());
  } else {
    std::string binary = bytes.text();
    code = detail::code_from_binary(std::move(binary), bytes.text());
  }
  return Module(std::make_shared<detail::ModuleState>(std::move(code),
                                                      bytes.pairs<detail::ModuleState::Values>()));
}

void Module::set_global(const std::string& name, const Argument& value, Device device) const {
  detail::refuse_while_tracing("set_global");
  state_->set_global(name, value, device);
}

GlobalValue Module::get_global(const std::string& name, Device device) const {
  detail::refuse_while_tracing("get_global");
  return state_->get_global(name, device);
}

}  // namespace kernlet
