#pragma once

#include <memory>
#include <string>

#include "compile/compiler.h"
#include "gemm/problem.h"
#include "gemm/site.h"

namespace kernlet::detail {

/// A CUTLASS kernel in a shared library. The library checks a call and lays out its parameters;
/// kernlet launches the library's cubin as it does any other.
class LibraryKernel final : public CompiledKernel {
 public:
  /// Compiles `source`, which ends with <kernlet/gemm/cutlass/library.cuh>, and opens the library.
  static std::shared_ptr<const LibraryKernel> build(const std::string& name,
                                                    const std::string& source,
                                                    const Problem& problem,
                                                    const std::string& arch);

  LibraryKernel(Description description, std::string binary);

  std::string_view binary() const override;

  /// Fills in the call's workspace, stream and multiprocessors.
  void launch(KernletGemmCall& call, const Site& site) const;

 private:
  std::unique_ptr<Executable> load(Device device) const override;

  class Binary;
  std::shared_ptr<const Binary> binary_;
  const KernletGemmEntry* entry_;
};

}  // namespace kernlet::detail
