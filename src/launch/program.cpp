#include "launch/program.h"

#include "base/elf_image.h"
#include "base/text.h"
#include "compile/compiler.h"
#include "compile/diagnostics.h"
#include "kernlet/base/error.h"
#include "launch/cubin_kernel.h"

namespace kernlet::detail {

CompiledKernels compile_kernels(const Source& source, const std::string& arch,
                                std::span<const std::string> names) {
  CompileRequest request{.source = source, .arch = arch, .includes = {"kernlet/detail/probe.cuh"}};
  for (std::size_t i = 0; i < names.size(); ++i) {
    request.appendix += cat("extern \"C\" { __device__ auto kernlet_signature_", i,
                            " = kernlet_probe::kl_describe<decltype(&", names[i], ")>(); }\n");
    request.addresses.push_back('&' + names[i]);
  }
  CompileOutput output = run_nvrtc(request);
  if (!output.succeeded) throw_compile_error(source, join(names, ", "), arch, output.log);

  const auto image = std::make_shared<const CubinImage>(std::move(output.binary));
  CompiledKernels kernels;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const auto description = elf_symbol_bytes(image->bytes(), cat("kernlet_signature_", i));
    kernels.push_back(std::make_shared<const CubinKernel>(
        CompiledKernel::Description{
            .name = names[i],
            .symbol = output.symbols[i],
            .arch = arch,
            .source = source.text(),
            .log = output.log,
            .signature = Signature::parse(description.value_or("")),
            .resources = Resources::parse(output.resource_report, output.symbols[i])},
        image));
  }
  return kernels;
}

}  // namespace kernlet::detail
