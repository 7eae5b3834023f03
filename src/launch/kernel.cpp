#include "kernlet/launch/kernel.h"

#include "base/text.h"
#include "compile/type_names.h"
#include "kernlet/base/error.h"
#include "launch/dispatcher.h"
#include "launch/limits.h"
#include "launch/source_resolver.h"

namespace kernlet {

using detail::cat;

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
  return dispatcher_->compile(arch, examples);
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
  kernel_.dispatcher_->launch(config_, arguments);
}

}  // namespace kernlet
