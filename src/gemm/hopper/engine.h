#pragma once

#include <array>
#include <map>
#include <memory>
#include <mutex>

#include "gemm/hopper/layout.h"
#include "gemm/pack.h"
#include "gemm/site.h"
#include "gemm/variants.h"

namespace kernlet::detail {

class GpuExecutable;

/// kernlet's own kernel for capability 9.0.
class HopperEngine {
 public:
  /// For 16-bit and FP8 inputs, and K above 0. It uses up the problem, and gives the kernel if the
  /// site only compiles.
  std::shared_ptr<const CompiledKernel> run(const gemm::Epilogue& epilogue, Problem& problem,
                                            const Site& site);
  /// The same inputs, on a GPU. Later calls of this size use the fastest.
  std::vector<gemm::Trial> tune(const gemm::Epilogue& epilogue, Problem problem, const Site& site);

 private:
  struct Prepared {
    void bind(const Problem& problem, const Site& site);
    void launch(const Problem& problem, const Site& site);

    HopperLayout layout;
    /// In kernels_, so that a copy counts no references.
    const std::shared_ptr<const CompiledKernel>* kernel;
    const GpuExecutable* executable = nullptr;
  };
  using Key = std::pair<std::array<std::int64_t, 5>, VariantKey>;

  static Key key_of(const Problem& problem, const Site& site);
  static Demands demands_of(const Problem& problem);
  Prepared prepare(const gemm::Epilogue& epilogue, const Problem& given, const HopperPlan& plan,
                   const Site& site);
  Prepared find(const gemm::Epilogue& epilogue, const Problem& problem, const Site& site);

  MadeOnce<VariantKey, std::shared_ptr<const CompiledKernel>> kernels_;
  std::mutex mutex_;  // Guards prepared_.
  std::map<Key, Prepared> prepared_;
};

}  // namespace kernlet::detail
