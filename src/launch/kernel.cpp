#include "kernlet/launch/kernel.h"

#include "base/text.h"
#include "compile/includes/source_pack.h"
#include "compile/signature/type_names.h"
#include "jit/saved_format.h"
#include "jit/source_resolver.h"
#include "kernlet/base/error.h"
#include "kernlet/launch/module.h"
#include "launch/call_tracer.h"
#include "launch/dispatcher.h"
#include "launch/gpu_executable.h"
#include "launch/limits.h"

namespace kernlet {

using detail::cat;

namespace {

[[gnu::cold, gnu::noinline]] void trace_launch(detail::CallTracer& tracer,
                                               const std::shared_ptr<detail::Dispatcher>& kernel,
                                               const LaunchConfig& config, Arguments arguments) {
  tracer.trace(
      kernel->name(), config, arguments,
      [kernel](const LaunchConfig& where, Arguments resolved, detail::LaunchRecorder* recorder) {
        detail::WrittenArguments written;
        kernel->launch_for_user(where, resolved, written, recorder);
        return written;
      });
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
    : Kernel(std::make_unique<detail::SourceResolver>(detail::SourcePack::unused(std::move(source)),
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

std::optional<Module> Kernel::module() const {
  const detail::Origin origin = dispatcher_->origin();
  if (!origin.module) return std::nullopt;
  return Module(origin.module);
}

std::string Kernel::serialize() const {
  detail::RecordWriter bytes;
  if (const std::optional<Module> owner = module()) {
    bytes.text("module").text(owner->serialize()).text(name());
  } else {
    const auto [source, name, open_ended, module] = dispatcher_->origin();
    detail::SourcePack::write(*source, bytes.text("source"));
    bytes.text(name.base).number(name.arguments.has_value());
    bytes.texts(name.arguments.value_or(detail::TemplateArguments{}));
    bytes.text(name.parameters).number(open_ended);
  }
  return detail::wrap_saved(detail::kSavedKernel, bytes);
}

Kernel Kernel::deserialize(std::string_view saved) {
  detail::RecordReader bytes = detail::unwrap_saved(detail::kSavedKernel, saved);
  if (bytes.text() == "module") {
    const Module owner = Module::deserialize(bytes.text());
    return owner[bytes.text()];
  }
  Source source = detail::SourcePack::read(bytes);
  detail::KernelName name;
  name.base = bytes.text();
  const bool has_arguments = bytes.number() != 0;
  name.arguments = bytes.texts();
  if (!has_arguments) name.arguments.reset();
  name.parameters = bytes.text();
  return Kernel(std::make_unique<detail::SourceResolver>(std::move(source), std::move(name),
                                                         bytes.number() != 0));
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

Occupancy Launcher::occupancy(Arguments arguments) const {
  struct LastKernel final : detail::LaunchRecorder {
    void record(const detail::GpuExecutable& one, const LaunchConfig&, void**) override {
      kernel = &one;
    }
    const detail::GpuExecutable* kernel = nullptr;
  } last;
  LaunchConfig config = config_;
  if (config.grid.count() == 0) config.grid = config.cluster.value_or(1);
  detail::WrittenArguments written;
  kernel_.dispatcher_->launch(config, arguments, written, &last);
  if (last.kernel) return last.kernel->occupancy(config);
  throw ArgumentValueError(cat(kernel_.name(), ": the CPU has no occupancy. Pass GPU arrays."));
}

void Launcher::launch(Arguments arguments) const {
  detail::WrittenArguments written;
  launch_noting_writes(arguments, written);
}

void Launcher::launch_noting_writes(Arguments arguments, detail::WrittenArguments& written) const {
  if (detail::CallTracer* tracer = detail::TracingScope::current()) [[unlikely]] {
    trace_launch(*tracer, kernel_.dispatcher_, config_, arguments);
  } else {
    kernel_.dispatcher_->launch_for_user(config_, arguments, written, nullptr);
  }
}

}  // namespace kernlet
