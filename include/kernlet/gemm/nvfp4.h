#pragma once

#include "kernlet/gemm/gemm.h"

// NVFP4: E2M1 values, two to a byte with the first in the low bits, and one E4M3 scale for each 16
// along K. Scales are in CUTLASS's layout: tiles of 128 rows by 4, padded, with row r and scale c
// of a tile at byte (r % 32) * 16 + (r / 32) * 4 + c.
namespace kernlet::gemm {

struct Nvfp4Inputs {
  /// (M, K / 2) and row-major; (K / 2, N) and column-major. Uint8 or Float4E2M1FNx2.
  Argument a, b;
  /// Contiguous. Uint8 or Float8E4M3FN.
  Argument a_scale, b_scale;
  /// A number, or an array of one item.
  Argument alpha = 1.0F;
};

/// out = alpha * (a @ b).
void nvfp4_matmul(const Nvfp4Inputs& inputs, const Argument& out, const Options& options = {});
Result nvfp4_result(const Nvfp4Inputs& inputs);
/// As Gemm::compile.
std::shared_ptr<const CompiledKernel> compile_nvfp4(const Nvfp4Inputs& inputs, const Output& out,
                                                    const Options& options = {},
                                                    const std::string& arch = {});

struct Nvfp4Shapes {
  std::array<std::int64_t, 2> values;
  std::array<std::int64_t, 2> scales;
};
/// Of what quantize_nvfp4 makes from `x`, which is (rows, K).
Nvfp4Shapes nvfp4_shapes(const Argument& x);

/// Fills three contiguous arrays so that `x` is about values * scales * factor. The first two are
/// Uint8, and `factor` is one Float32.
void quantize_nvfp4(const Argument& x, const Argument& values, const Argument& scales,
                    const Argument& factor, std::optional<Stream> stream = {});

}  // namespace kernlet::gemm
