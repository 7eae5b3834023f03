#pragma once

#include "gemm/cutlass/engine.h"
#include "gemm/hopper/engine.h"
#include "gemm/portable/engine.h"

namespace kernlet::detail {

/// An epilogue, and what each engine has compiled for it.
struct GemmEngines {
  explicit GemmEngines(gemm::Epilogue traced) : epilogue(std::move(traced)) {}

  /// Runs a checked problem on the engine that the options choose. It uses up the problem, and
  /// gives the main kernel if the site only compiles.
  std::shared_ptr<const CompiledKernel> run(Problem& problem, const gemm::Options& options,
                                            const Site& site);
  std::vector<gemm::Trial> tune(Problem& problem, const gemm::Options& options, const Site& site);

  const gemm::Epilogue epilogue;
  CutlassEngine cutlass;
  HopperEngine hopper;
  PortableEngine portable;

 private:
  std::shared_ptr<const CompiledKernel> run_in_two(Problem problem, const gemm::Options& options,
                                                   const Site& site);
};

}  // namespace kernlet::detail
