#include "kernlet/launch/module.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <set>

#include "base/tracing.h"
#include "compile/includes/source_pack.h"
#include "jit/modules/module_state.h"
#include "jit/saved_format.h"
#include "kernlet/cuda/device.h"
#include "os/files.h"

namespace kernlet {

// These are not in the ModuleState, since each kernel owns that and would form a cycle.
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
  const Kernel kernel(detail::module_resolver(state_, state_->find(name)));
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
