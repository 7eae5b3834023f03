#include "gemm/packed/layout.h"

#include <bit>

#include "base/text.h"
#include "compile/signature/type_names.h"
#include "gemm/epilogue_source.h"
#include "gemm/quantize/formats.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::detail {

int log_stored_group(const gemm::Encoding& encoding) {
  if (encoding.group == 0) return kLogWholeAxis;
  return std::min(std::countr_zero(static_cast<unsigned>(encoding.group)), kLogBlock);
}

int record_bytes(const gemm::Encoding& encoding) {
  return kScaleTileRows *
         static_cast<int>(size_of(encoding.group_scale) + encoding.has_zero_points);
}

PackedLayout::PackedLayout(const gemm::Encoding& encoding, std::int64_t rows)
    : row_bytes(cdiv(std::int64_t{encoding.columns}, kPackedColumnUnit) * kPackedColumnUnit / 2),
      tile_step(blocks_along(2 * row_bytes, log_stored_group(encoding)) * record_bytes(encoding)),
      scales_bytes(cdiv(rows, kScaleTileRows) * tile_step) {
  if (scales_bytes == 0) return;
  // Each part keeps the next matrix's scales aligned for a bulk copy.
  if (encoding.format == gemm::Format::NvFp4)
    factor_offset = std::exchange(scales_bytes, scales_bytes + 16);
  if (encoding.is_reordered)
    order_offset =
        std::exchange(scales_bytes, scales_bytes + cdiv(std::int64_t{encoding.columns}, 4) * 16);
}

KernletPackedMatrix to_packed_matrix(const Matrix& matrix) {
  const TensorArg codes = matrix.k_major ? matrix.values : transposed(matrix.values);
  const TensorArg scales = matrix.scales.value_or(Scales{}).tensor;
  const PackedLayout layout(matrix.encoding, codes.sizes[kRow]);
  return {.codes = codes,
          .scales = static_cast<unsigned char*>(scales.data),
          .matrix_step = scales.strides[kBatch],
          .tile_step = layout.tile_step,
          .factor_offset = matrix.is_plain_nvfp4() ? 0 : layout.factor_offset,
          .order_offset = layout.order_offset,
          .columns = matrix.encoding.columns,
          .log_group = log_stored_group(matrix.encoding)};
}

std::string packing_type(const GemmTypes::OfMatrix& matrix) {
  return cat("kernlet::gemm::Packing<", item_type(matrix.group_scale), ", ",
             bool_text(matrix.has_zero_points), ", ",
             bool_text(matrix.dtype == DType::Float4E2M1FNx2), '>');
}

std::string item_type(DType dtype) {
  return std::string(dtype == DType::Float8E8M0FNU ? "kernlet::gemm::PowerOfTwo" : cpp_type(dtype));
}

}  // namespace kernlet::detail
