#include "kernlet/launch/compiled_kernel.h"

#include "base/text.h"
#include "compile/disassembly.h"
#include "jit/images/cubin_image.h"
#include "jit/recipe.h"
#include "kernlet/base/error.h"

namespace kernlet {
namespace {

using detail::cat;

void require_gpu_code(const CompiledKernel& kernel, const char* form) {
  if (kernel.arch() != kHostArch) return;
  throw ArgumentValueError(cat(kernel.name(), " was compiled for the CPU, so it has no ", form,
                               ". Compile it with arch=\"sm_90a\", which needs no GPU."));
}

}  // namespace

std::string_view CompiledKernel::binary() const { return image_->bytes(); }

std::string CompiledKernel::ptx() const {
  require_gpu_code(*this, "PTX");
  if (recipe_) return recipe_->build(detail::Product::Ptx, name());
  throw ArgumentValueError(cat(name(), " came as a binary, so it has no PTX here. Read its sass."));
}

std::string CompiledKernel::sass() const {
  require_gpu_code(*this, "SASS");
  return detail::disassemble(static_cast<const detail::CubinImage&>(*image_).gpu_code(), symbol());
}

}  // namespace kernlet
