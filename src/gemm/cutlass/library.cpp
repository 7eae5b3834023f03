#include "gemm/cutlass/library.h"

#include "base/elf_image.h"
#include "base/shared_library.h"
#include "base/text.h"
#include "compile/type_names.h"
#include "cuda/tensor_map_encoding.h"
#include "kernlet/base/error.h"
#include "launch/builder.h"
#include "launch/cubin_kernel.h"
#include "launch/gpu_executable.h"

namespace kernlet::detail {
namespace {

constexpr const char* kSymbol = "kernlet_gemm";

Signature signature_of(const Problem& problem) {
  Signature signature;
  const auto add = [&](std::string type) {
    signature.parameters.emplace_back().type = std::move(type);
  };
  const auto input = [](const TensorArg& tensor) {
    return cat("const ", cpp_type(dtype_of(tensor)), '*');
  };
  add(input(problem.a));
  add(input(problem.b));
  for (std::size_t i = 0; i < problem.operand_count; ++i)
    add(problem.roles[i] == Role::Number ? "float" : input(problem.operands[i]));
  add(cat(cpp_type(dtype_of(problem.out)), '*'));
  return signature;
}

/// nvcc's link step may put a cubin of its own before ours.
std::string cubin_in(std::string_view library) {
  const std::string_view images = elf_section(library, ".nv_fatbin");
  for (std::size_t at = images.find("\177ELF"); at != std::string_view::npos;
       at = images.find("\177ELF", at + 1)) {
    const std::string_view image = images.substr(at);
    if (is_whole_cubin(image) && elf_symbol(image, kSymbol)) return std::string(image);
  }
  throw Error("A CUTLASS library has no cubin. Please report this, with the release of nvcc.");
}

}  // namespace

std::shared_ptr<const LibraryKernel> LibraryKernel::build(const std::string& name,
                                                          const std::string& text,
                                                          const Problem& problem,
                                                          const std::string& arch) {
  const Source source(text);
  Built built = Builder().build(cutlass_compiler(), {.source = source, .arch = arch}, name);
  const CompileOutput& output = built.output;
  if (!output.succeeded) {
    constexpr std::size_t kLongest = 4000;
    throw CompileError(
        cat(name, " did not compile for ", arch, ".\n", output.log.substr(0, kLongest),
            output.log.size() > kLongest ? "\n... The rest is in the error's log." : ""),
        output.log, text);
  }
  return std::make_shared<const LibraryKernel>(
      Description{name, kSymbol, built.arch, text, output.log, signature_of(problem),
                  Resources::parse(output.resource_report, kSymbol)},
      std::move(built.output.binary));
}

/// The shared library, opened, and its cubin.
class LibraryKernel::Binary {
 public:
  explicit Binary(std::string bytes)
      : host(SharedLibrary::from_bytes(bytes)), cubin(cubin_in(bytes)), bytes_(std::move(bytes)) {}
  const std::string& bytes() const { return bytes_; }

  const SharedLibrary host;
  const CubinImage cubin;

 private:
  std::string bytes_;
};

std::string_view LibraryKernel::binary() const { return binary_->bytes(); }

LibraryKernel::LibraryKernel(Description description, std::string binary)
    : CompiledKernel(std::move(description)),
      binary_(BinaryRegistry<Binary>::get(std::move(binary))),
      entry_(static_cast<const KernletGemmEntry*>(binary_->host.find("kernlet_gemm_entry"))) {
  if (!entry_ || entry_->version != kKernletGemmVersion)
    throw Error(
        cat(name(), ": its library has no entry point of this version. Please report this."));
}

std::unique_ptr<Executable> LibraryKernel::load(Device device) const {
  static const KernletDriver functions{reinterpret_cast<void*>(encode_tensor_map),
                                       reinterpret_cast<void*>(driver().cuDriverGetVersion)};
  entry_->set_driver(functions);
  CUkernel kernel = nullptr;
  const std::shared_ptr<const CudaLibrary>& library = binary_->cubin.library(name());
  check(driver().cuLibraryGetKernel(&kernel, library->handle(), kSymbol), "cuLibraryGetKernel",
        name());
  return std::make_unique<GpuExecutable>(name(), library, kernel, parameter_sizes(kernel, 1),
                                         device);
}

void LibraryKernel::launch(KernletGemmCall& call, const Site& site) const {
  const auto& executable = static_cast<const GpuExecutable&>(on(site.device));
  call.multiprocessors = site.multiprocessors;
  call.stream = site.stream;
  KernletGemmLaunch shape;
  KernletGemmStatus status = entry_->can_implement(&call);
  const std::shared_ptr<void> workspace =
      site.scratch(status == kKernletGemmOk ? entry_->workspace_bytes(&call) : 0);
  call.workspace = workspace.get();
  if (status == kKernletGemmOk) status = entry_->prepare(&call, &shape);
  if (status != kKernletGemmOk) {
    throw ArgumentValueError(
        cat(name(), ": CUTLASS cannot ", status == kKernletGemmCannot ? "implement" : "describe",
            " a product of ", call.a.sizes[kRow], " x ", call.b.sizes[kColumn], " x ",
            call.a.sizes[kColumn],
            " with these strides. Make the arrays contiguous, or pass engine=\"portable\"."));
  }
  LaunchConfig config{.grid = {shape.grid[0], shape.grid[1], shape.grid[2]},
                      .block = shape.threads,
                      .shared_bytes = shape.shared_bytes,
                      .stream = site.stream,
                      .programmatic = shape.programmatic != 0};
  const Dim3 cluster(shape.cluster[0], shape.cluster[1], shape.cluster[2]);
  if (cluster.count() > 1 || site.capability >= 100) config.cluster = cluster;
  void* parameters[] = {shape.parameter};
  executable.prepare_and_launch(config, {}, parameters);
}

}  // namespace kernlet::detail
