#include "launch/host_executable.h"

#include <cstring>
#include <mutex>

#include "base/text.h"
#include "compile/compiler.h"
#include "cpu/grid.h"
#include "jit/images/image.h"
#include "kernlet/base/error.h"
#include "os/elf_image.h"

namespace kernlet::detail {
namespace {

class HostExecutable final : public Executable {
 public:
  HostExecutable(std::string name, const KernletEntry& entry, bool waits)
      : name_(std::move(name)), entry_(entry), waits_(waits) {}

  void run(const LaunchConfig& config, const Binding& call,
           LaunchRecorder* recorder) const override {
    check(config);
    if (config.grid.count() == 0 || recorder) return;
    const Dim3& grid = config.grid;
    const Dim3& block = config.block;
    try {
      run_grid(entry_,
               {{narrow(grid.x), narrow(grid.y), narrow(grid.z)},
                {narrow(block.x), narrow(block.y), narrow(block.z)},
                call.parameters(),
                nullptr,
                nullptr},
               waits_);
    } catch (const KernelError& error) {
      throw KernelError(cat(name_, ", ", error.what()));
    }
  }

 private:
  void check(const LaunchConfig& config) const {
    const auto needs_gpu = [&](bool asked, const char* feature, const char* option) {
      if (!asked) return;
      throw ArgumentValueError(cat(name_, ": ", feature,
                                   " needs a GPU, and this launch is on the CPU. Move the ",
                                   "arrays to a GPU, or launch without '", option, "'."));
    };
    needs_gpu(config.cluster.has_value(), "a launch in clusters", "cluster");
    needs_gpu(config.cooperative, "a cooperative launch, for grid-wide sync,", "cooperative");
    needs_gpu(reinterpret_cast<std::uintptr_t>(config.stream.value_or(nullptr)) > 2, "a stream",
              "stream");
    if (config.shared_bytes > kHostSharedBytes) {
      throw ArgumentValueError(cat(name_, ": shared_bytes is ", config.shared_bytes,
                                   ", and the limit is ", kHostSharedBytes,
                                   " on the CPU, as on an H100. Ask for less."));
    }
  }

  std::string name_;
  const KernletEntry& entry_;
  bool waits_;
};

}  // namespace

std::unique_ptr<Executable> load_on_host(const CompiledKernel& kernel) {
  const std::optional<Image::Storage> storage =
      kernel.image().variable(kernel.symbol(), Device::host());
  const auto* entry = static_cast<const KernletEntry*>(storage ? storage->address : nullptr);
  if (!entry || entry->version != kKernletHostVersion) {
    throw Error(cat(kernel.name(),
                    ": its library has no entry point of this version. Please report this."));
  }
  const bool waits = elf_symbol(kernel.binary(), "kernlet_wait").has_value();
  return std::make_unique<HostExecutable>(kernel.name(), *entry, waits);
}

}  // namespace kernlet::detail
