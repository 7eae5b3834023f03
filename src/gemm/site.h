#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "cuda/gpu.h"
#include "kernlet/launch/kernel.h"
#include "launch/stream_plan.h"

namespace kernlet::detail {

/// Where a product's kernels are launched. Or, with `device` any, the target that they are only
/// compiled for: one piece of code then decides both what a call runs and what it needs built.
struct Site {
  /// For compiling. An empty `arch` means that of the device where `arguments` are.
  static Site for_compiling(std::string_view function, Arguments arguments,
                            const std::string& arch);

  bool launches() const { return !device.is_any(); }
  /// Launches an ordinary kernel whose blocks loop over `blocks` pieces of work, or compiles it.
  /// Gives the compiled kernel in that case.
  std::shared_ptr<const CompiledKernel> run(const Kernel& kernel, std::int64_t blocks, int threads,
                                            std::initializer_list<Argument> arguments) const;
  /// Memory for the launches that are made here before it is dropped. Null when compiling.
  std::shared_ptr<void> scratch(std::size_t bytes) const;

  std::string arch;
  /// 90 for sm_90a; 0 for the host.
  int capability;
  Device device = Device::any();
  int multiprocessors = 0;
  Stream stream = nullptr;
};

/// The site of a call. It makes that GPU current while it lives, and its stream waits for the
/// arrays' other streams.
class OpenSite {
 public:
  OpenSite(std::string_view function, Arguments arguments, std::optional<Stream> stream);

  const Site& site() const { return site_; }
  /// After the last launch: the arrays' other streams wait for this one.
  void finish() const;

 private:
  Site site_;
  std::optional<ContextScope> scope_;
  std::optional<StreamPlan> streams_;
};

}  // namespace kernlet::detail
