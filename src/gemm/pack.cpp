#include "gemm/pack.h"

#include "base/once_map.h"
#include "base/text.h"
#include "compile/signature/type_names.h"
#include "gemm/epilogue_source.h"

namespace kernlet::detail {
namespace {

/// Only equal dtypes need no conversion, and scales never come with those.
const Kernel& pack_kernel(DType from, DType to) {
  static auto& kernels = *new OnceMap<std::pair<DType, DType>, Kernel>;
  if (from == to)
    from = to = size_of(to) == 1 ? DType::Uint8 : size_of(to) == 2 ? DType::Uint16 : DType::Uint32;
  return kernels.get({from, to}, [&] {
    const std::string source(from == DType::Float8E8M0FNU ? "kernlet::gemm::PowerOfTwo"
                                                          : cpp_type(from));
    return Kernel(
        "#include <kernlet/gemm/pack.cuh>",
        cat("kernlet::gemm::pack<", source, ", ", cpp_type(to), ", ", bool_text(from != to), '>'));
  });
}

}  // namespace

void pack(const KernletMatrix& from, const TensorArg& to, const LaunchContext& context) {
  if (is_empty(to)) return;
  context.launch(pack_kernel(dtype_of(from.values), dtype_of(to)),
                 to.sizes[kBatch] * cdiv(to.sizes[kRow], 64) * cdiv(to.sizes[kColumn], 64), 256,
                 {Argument::by_value(from), Argument::by_value(to)});
}

}  // namespace kernlet::detail
