#include "jit/modules/module_state.h"

#include <algorithm>

#include "base/text.h"
#include "jit/modules/globals.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"

namespace kernlet::detail {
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

void ModuleState::compile(const Target& target, const std::vector<std::string>& variables) {
  const std::scoped_lock lock(mutex_);
  code_->image(target);
  for (const auto& [name, bytes] : everywhere_) code_->variable(name, target);
  for (const std::string& name : variables) code_->variable(name, target);
}

void ModuleState::save(RecordWriter& bytes) {
  const std::scoped_lock lock(mutex_);
  if (!set_on_one_.empty()) {
    throw ArgumentValueError(cat("The module cannot be saved: ", join(set_on_one_, ", "),
                                 " was set for one device alone, and would be lost. Set it "
                                 "without device=, or after the module has arrived."));
  }
  code_->save(bytes);
  bytes.pairs(everywhere_);
}

std::vector<std::string> ModuleState::names() {
  const std::scoped_lock lock(mutex_);
  return code_->names();
}

std::size_t ModuleState::find(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  if (const std::optional<std::size_t> index = code_->find(name)) return *index;
  throw ArgumentValueError(
      cat("The module has no kernel '", name, "'. It has: ", join(code_->names(), ", "), '.'));
}

std::shared_ptr<const CompiledKernel> ModuleState::kernel(std::size_t index, const Target& target) {
  const std::scoped_lock lock(mutex_);
  if (!target.device.is_any()) start_using(target.device);
  return code_->kernel(index, target);
}

void ModuleState::set_global(const std::string& name, const Argument& value, Device device) {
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

GlobalValue ModuleState::get_global(const std::string& name, Device device) {
  const std::scoped_lock lock(mutex_);
  if (device.is_any()) device = in_use_.size() == 1 ? in_use_.front() : default_device();
  start_using(device);
  const Located found = locate(name, device);
  std::vector<std::byte> bytes(found.storage.size);
  found.image.copy(bytes.data(), found.storage.address, bytes.size(), device);
  return decode_global(found.variable, std::move(bytes));
}

ModuleState::Located ModuleState::locate(const std::string& name, Device device) {
  const Target target{arch_of(device), device};
  const Image& image = code_->image(target);
  const VariableInfo variable = code_->variable(name, target);
  if (const auto storage = image.variable(variable.symbol, device))
    return {image, variable, *storage};
  throw ArgumentValueError(cat("The module's binary has no variable '", name,
                               "'. Check the spelling, ",
                               "and declare it __device__ or __constant__, without static."));
}

void ModuleState::write(const std::string& name, const std::string& bytes, Device device) {
  const Located found = locate(name, device);
  if (found.storage.size != bytes.size()) {
    throw ArgumentValueError(cat("The variable ", name, " has another size on ", device.to_string(),
                                 ". Set it for each device by itself."));
  }
  found.image.copy(found.storage.address, bytes.data(), bytes.size(), device);
}

void ModuleState::start_using(Device device) {
  if (std::ranges::find(in_use_, device) != in_use_.end()) return;
  code_->image({arch_of(device), device});
  for (const auto& [name, bytes] : everywhere_) write(name, bytes, device);
  in_use_.push_back(device);
}

std::unique_ptr<Resolver> module_resolver(std::shared_ptr<ModuleState> module, std::size_t index) {
  return std::make_unique<ModuleResolver>(std::move(module), index);
}

}  // namespace kernlet::detail
