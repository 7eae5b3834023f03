#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "check/gpu/instrument.h"
#include "kernlet/detail/host_abi.h"
#include "kernlet/launch/argument.h"
#include "kernlet/launch/compiled_kernel.h"

namespace kernlet::detail {

/// Its text says why, as a sentence.
struct Uncheckable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// A kernel on one GPU, built again with a check before each access to memory.
class CheckedModule {
 public:
  /// `plain` must outlive it. Throws Uncheckable, CompileError or CudaError.
  CheckedModule(const CompiledKernel& plain, Device device, int most_threads);

  /// The one with the checks.
  const CompiledKernel& kernel() const { return *checked_; }

  /// Has `launch` launch kernel() with these parameters, and waits for the GPU. Throws KernelError
  /// for a fault, or Uncheckable before any launch.
  void run(KernletIndex grid, KernletIndex block, Arguments arguments, WrittenArguments written,
           const std::function<void(void** parameters)>& launch) const;

 private:
  /// A __device__ or __constant__ variable. The plain module's has its value between launches.
  struct Variable {
    void* plain;
    void* own;
    std::size_t size;
  };

  void find_variables();

  const CompiledKernel& plain_;
  Device device_;
  std::vector<PtxVariable> declared_;
  std::map<int, std::string> files_;
  InstrumentedPtx instrumented_;
  std::unique_ptr<const CompiledKernel> checked_;
  std::vector<Variable> variables_;
  bool has_own_pointers_ = false;
  std::byte* state_ = nullptr;
  mutable std::mutex turn_;  // Launches share the state and the variables.
};

}  // namespace kernlet::detail
