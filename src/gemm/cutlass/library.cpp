#include "gemm/cutlass/library.h"

#include "base/text.h"
#include "cuda/tensor_map_encoding.h"
#include "jit/builder.h"
#include "kernlet/base/error.h"
#include "os/elf_image.h"

namespace kernlet::detail {
namespace {

/// nvcc's link step may put a cubin of its own before ours.
std::string cubin_in(std::string_view library) {
  const std::string_view images = elf_section(library, ".nv_fatbin");
  for (std::size_t at = images.find("\177ELF"); at != std::string_view::npos;
       at = images.find("\177ELF", at + 1)) {
    const std::string_view image = images.substr(at);
    if (is_whole_cubin(image) && elf_symbol(image, "kernlet_gemm_marker"))
      return std::string(image);
  }
  throw Error("A CUTLASS library has no cubin. Please report this, with the release of nvcc.");
}

}  // namespace

bool has_cutlass() {
  try {
    cutlass_compiler().installation();
    return true;
  } catch (const SetupError&) {
    return false;
  }
}

CutlassLibrary::CutlassLibrary(std::string bytes)
    : CubinImage(std::move(bytes)),
      host_(SharedLibrary::from_bytes(this->bytes())),
      cubin_(cubin_in(this->bytes())) {}

std::shared_ptr<const CompiledKernel> CutlassLibrary::build(const std::string& name,
                                                            const std::string& symbol,
                                                            const std::string& text,
                                                            Signature signature,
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
  return std::make_shared<const CompiledKernel>(
      CompiledKernel::Description{name, symbol, built.arch, text, output.log, std::move(signature),
                                  Resources::parse(output.resource_report, symbol)},
      BinaryRegistry<CutlassLibrary>::get(std::move(built.output.binary)));
}

const KernletGemmEntry& CutlassLibrary::entry() const {
  const auto* entry = static_cast<const KernletGemmEntry*>(host_.find("kernlet_gemm_entry"));
  if (!entry || entry->version != kKernletGemmVersion)
    throw Error("A CUTLASS library has no entry point of this version. Please report this.");
  const KernletDriver functions{reinterpret_cast<void*>(encode_tensor_map),
                                reinterpret_cast<void*>(driver().cuDriverGetVersion)};
  std::call_once(has_driver_, entry->set_driver, functions);
  return *entry;
}

}  // namespace kernlet::detail
