#include "kernlet/launch/compiled_kernel.h"

#include "jit/images/image.h"

namespace kernlet {

std::string_view CompiledKernel::binary() const { return image_->bytes(); }

}  // namespace kernlet
