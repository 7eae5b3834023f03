#include "gemm/packed/conversions.h"

#include "base/text.h"
#include "gemm/epilogue_source.h"
#include "gemm/helper_kernel.h"

namespace kernlet::detail {
namespace {

constexpr int kThreadsOfFill = 256;

/// `source` is the device's type for `from`, up to its first template argument and after it.
template <class Source>
void fill_packed(const Source& from, std::string_view source, std::string_view more,
                 const Matrix& matrix, const std::function<void()>& after_factors,
                 const LaunchContext& context) {
  const KernletPackedMatrix to = to_packed_matrix(matrix);
  const std::string packing = packing_type(GemmTypes::of(matrix));
  const auto launch = [&](std::string_view kernel, std::int64_t per_matrix) {
    if (per_matrix == 0 || to.codes.sizes[kBatch] == 0) return;
    context.launch(helper_kernel("packed/fill.cuh", cat(kernel, '<', packing, ", kernlet::gemm::",
                                                        source, '<', packing, more, ">>")),
                   cdiv(to.codes.sizes[kBatch] * per_matrix, kThreadsOfFill), kThreadsOfFill,
                   {Argument::by_value(from), Argument::by_value(to)});
  };
  const std::int64_t rows = to.codes.sizes[kRow];
  if (to.factor_offset > 0) {
    launch("fill_factors", 4);
    after_factors();
  }
  launch("fill_scales", cdiv(rows, kScaleTileRows) * kScaleTileRows * to.tile_step /
                            record_bytes(matrix.encoding));
  launch("fill_codes", rows * to.codes.sizes[kColumn] / 4);
}

}  // namespace

void unpack(const Matrix& from, const TensorArg& to, bool shuffles, const LaunchContext& context) {
  if (is_empty(to)) return;
  const KernletPackedMatrix packed = to_packed_matrix(from);
  const TensorArg stored = from.k_major ? to : transposed(to);
  const std::string name =
      cat("unpack<", packing_type(GemmTypes::of(from)), ", ",
          bool_text(shuffles || !from.is_plain_nvfp4()), ", ", item_type(dtype_of(to)), '>');
  const std::int64_t runs =
      stored.sizes[kBatch] * stored.sizes[kRow] * cdiv(stored.sizes[kColumn], 32);
  context.launch(helper_kernel("packed/unpack.cuh", name), cdiv(runs, 256), 256,
                 {Argument::by_value(packed), Argument::by_value(stored)});
}

void quantize_packed(const TensorArg& from, const Matrix& to, const LaunchContext& context) {
  if (from.sizes[kBatch] == 0) return;
  const gemm::Encoding& encoding = to.encoding;
  const KernletFloatLayer layer{from, encoding.group > 0 ? encoding.group : encoding.columns};
  const auto raise_factors = [&] {
    const KernletPackedMatrix packed = to_packed_matrix(to);
    find_factors(from, packed.scales + packed.factor_offset, packed.matrix_step, context);
  };
  fill_packed(layer, "FloatSource", ", " + item_type(dtype_of(from)), to, raise_factors, context);
}

void repack_stored(const KernletStoredLayer& from, const Matrix& to, const LaunchContext& context) {
  fill_packed(from, "StoredSource", "", to, [] {}, context);
}

void find_factors(const TensorArg& x, void* factors, std::int64_t step,
                  const LaunchContext& context) {
  if (is_empty(x)) return;
  const std::int64_t groups = x.sizes[kRow] * cdiv(x.sizes[kColumn], 16);
  context.launch(
      helper_kernel("packed/fill.cuh", cat("find_factors<", item_type(dtype_of(x)), '>')),
      std::min<std::int64_t>(cdiv(groups, kThreadsOfFill), 512), kThreadsOfFill,
      {Argument::by_value(x), Pointer(factors), step});
}

}  // namespace kernlet::detail
