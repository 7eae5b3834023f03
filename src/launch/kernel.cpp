#include "kernlet/launch/kernel.h"

#include "base/text.h"
#include "compile/type_names.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"
#include "launch/binding.h"
#include "launch/dispatcher.h"
#include "launch/limits.h"
#include "launch/source_resolver.h"
#include "launch/survey.h"

namespace kernlet {
namespace {

using detail::cat;

[[gnu::noinline]] Device launch_device(const std::string& kernel, const LaunchConfig& config,
                                       Device device) {
  if (device.is_any() && config.stream) device = device_of(*config.stream);
  if (device.is_any()) device = current_gpu();
  if (device.is_host()) [[unlikely]] {
    throw ArgumentValueError(cat(kernel, ": the arrays are on the host, and kernels run on a GPU. ",
                                 "Copy them there, as kernlet.to_device(x) does."));
  }
  return device;
}

}  // namespace

TemplateArgument::TemplateArgument(DType dtype) : text_(detail::cpp_type(dtype)) {
  if (text_.empty())
    throw ArgumentTypeError(
        cat("The dtype ", name_of(dtype), " has no C++ type. Name the struct as a string."));
}

TemplateArgument::TemplateArgument(const std::string& text) : text_(detail::trim(text)) {
  if (const std::optional<DType> dtype = dtype_named(text_)) text_ = detail::cpp_type(*dtype);
  if (text_.empty() || text_.find_first_of(";\n") != std::string::npos) {
    throw ArgumentValueError(
        cat("'", text, "' is not a template argument. Give a C++ type or constant."));
  }
}

Kernel::Kernel(std::unique_ptr<detail::Resolver> resolver)
    : dispatcher_(std::make_shared<detail::Dispatcher>(std::move(resolver))) {}

Kernel::Kernel(Source source, const std::string& name)
    : Kernel(std::make_unique<detail::SourceResolver>(std::move(source),
                                                      detail::KernelName::parse(name), false)) {}

Kernel Kernel::specialize(const std::vector<TemplateArgument>& arguments) const {
  detail::TemplateArguments texts;
  for (const TemplateArgument& argument : arguments) texts.push_back(argument.text());
  Kernel kernel = *this;
  kernel.dispatcher_ = dispatcher_->specialized(texts);
  return kernel;
}

const std::string& Kernel::name() const { return dispatcher_->name(); }

std::shared_ptr<const CompiledKernel> Kernel::compile(Arguments examples,
                                                      const std::string& arch) const {
  const detail::Survey survey(name(), Device::any(), arch.empty() ? examples : Arguments{});
  auto compiled = dispatcher_->compile(
      {arch.empty() ? arch_of(launch_device(name(), {}, survey.device)) : arch, Device::any()},
      examples);
  if (!examples.empty())
    detail::Binding(compiled->name(), detail::BindingPlan(compiled->signature()), examples);
  return compiled;
}

Launcher::Launcher(Kernel kernel, const LaunchConfig& config)
    : kernel_(std::move(kernel)), config_(config) {
  detail::check_limits(kernel_.name(), config_, config_.grid, config_.block);
}

void Launcher::resize(const Dim3& grid, const Dim3& block) {
  detail::check_limits(kernel_.name(), config_, grid, block);
  config_.grid = grid;
  config_.block = block;
}

void Launcher::launch(Arguments arguments) const {
  detail::Dispatcher& dispatcher = *kernel_.dispatcher_;
  const detail::Survey survey(dispatcher.name(), config_.device, arguments);
  const detail::Variant& variant = dispatcher.variant(
      survey.device.is_gpu() ? survey.device
                             : launch_device(dispatcher.name(), config_, survey.device),
      arguments);
  const detail::Binding binding(variant.compiled->name(), variant.plan, arguments);
  variant.executable->run(config_, survey, arguments, binding.parameters());
}

}  // namespace kernlet
