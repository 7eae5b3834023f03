#include "compile/disassembly.h"

#include "base/text.h"
#include "compile/toolchain/discovery.h"
#include "os/elf_image.h"
#include "os/files.h"
#include "os/process.h"

namespace kernlet::detail {
namespace {

fs::path find_nvdisasm() {
  for (const fs::path& root : current_roots()) {
    for (const fs::path& home : {root / "nvidia/cu13", root}) {
      if (is_file(home / "bin/nvdisasm")) return home / "bin/nvdisasm";
    }
  }
  throw SetupError("nvdisasm was not found. Install it with: pip install nvidia-cuda-nvdisasm");
}

}  // namespace

std::string disassemble(std::string_view cubin, const std::string& symbol) {
  if (!is_whole_cubin(cubin))
    throw ArgumentValueError("Only a cubin has SASS. For a fatbin or PTX, run cuobjdump.");
  const TemporaryFolder folder;
  write_file(folder.path() / "kernel.cubin", cubin);
  const ProcessResult result =
      run_process({find_nvdisasm(), "--print-code", "kernel.cubin"}, folder.path());
  const std::size_t start = result.output.find(cat(".text.", symbol, ":\n"));
  if (!result.succeeded || start == std::string::npos)
    throw SetupError(cat("nvdisasm failed: ", result.output.substr(0, 500), "\nUpgrade it."));
  return result.output.substr(start, result.output.find("\n//-----", start) - start);
}

}  // namespace kernlet::detail
