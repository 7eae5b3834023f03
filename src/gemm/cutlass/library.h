#pragma once

#include <memory>
#include <string>

#include "jit/images/cubin_image.h"
#include "kernlet/gemm/abi.h"
#include "kernlet/launch/compiled_kernel.h"
#include "os/shared_library.h"

namespace kernlet::detail {

/// A shared library around one CUTLASS kernel. Its host code checks a call and lays out the
/// parameters. kernlet launches its cubin as it does any other.
class CutlassLibrary final : public CubinImage {
 public:
  explicit CutlassLibrary(std::string bytes);

  /// Compiles `source`, which ends with <kernlet/gemm/cutlass/library.cuh>. The result's image is a
  /// CutlassLibrary.
  static std::shared_ptr<const CompiledKernel> build(const std::string& name,
                                                     const std::string& symbol,
                                                     const std::string& source, Signature signature,
                                                     const std::string& arch);

  /// Its functions. The first call hands it those of the driver.
  const KernletGemmEntry& entry() const;

 private:
  const std::string& gpu_code() const override { return cubin_; }

  SharedLibrary host_;
  std::string cubin_;
  mutable std::once_flag has_driver_;
};

/// Whether nvcc and CUTLASS's headers can be found.
bool has_cutlass();

}  // namespace kernlet::detail
