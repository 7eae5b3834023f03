#include "launch/host_kernel.h"

#include <cstring>
#include <mutex>

#include "base/elf_image.h"
#include "base/shared_library.h"
#include "base/text.h"
#include "compile/compiler.h"
#include "cpu/grid.h"
#include "launch/executable.h"
#include "launch/rehearsal.h"

namespace kernlet::detail {
namespace {

class HostImage final : public Image {
 public:
  using Image::Image;

  std::shared_ptr<const CompiledKernel> kernel(
      CompiledKernel::Description description) const override;

  std::optional<Storage> variable(const std::string& symbol, Device) const override {
    const std::optional<ElfSymbol> found = elf_symbol(bytes(), symbol);
    if (!found) return std::nullopt;
    const std::scoped_lock lock(mutex_);
    if (!library_) library_ = SharedLibrary::from_bytes(bytes());
    return Storage{library_->base() + found->address, found->size};
  }

  void copy(void* to, const void* from, std::size_t size, Device) const override {
    std::memcpy(to, from, size);
  }

 private:
  mutable std::mutex mutex_;  // Guards library_.
  mutable std::optional<SharedLibrary> library_;
};

class HostExecutable final : public Executable {
 public:
  HostExecutable(std::string name, const KernletEntry& entry, bool waits)
      : name_(std::move(name)), entry_(entry), waits_(waits) {}

  void run(const LaunchConfig& config, const Binding& call) const override {
    check(config);
    if (config.grid.count() == 0 || Rehearsal::current()) return;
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

class HostKernel final : public CompiledKernel {
 public:
  HostKernel(Description description, std::shared_ptr<const Image> image)
      : CompiledKernel(std::move(description)), image_(std::move(image)) {}

  std::string_view binary() const override { return image_->bytes(); }

 private:
  std::unique_ptr<Executable> load(Device device) const override {
    const auto* entry = static_cast<const KernletEntry*>(
        image_->variable(symbol(), device).value_or(Image::Storage{}).address);
    if (!entry || entry->version != kKernletHostVersion) {
      throw Error(
          cat(name(), ": its library has no entry point of this version. Please report this."));
    }
    return std::make_unique<HostExecutable>(name(), *entry,
                                            elf_symbol(binary(), "kernlet_wait").has_value());
  }

  std::shared_ptr<const Image> image_;
};

std::shared_ptr<const CompiledKernel> HostImage::kernel(
    CompiledKernel::Description description) const {
  return std::make_shared<const HostKernel>(std::move(description), shared_from_this());
}

}  // namespace

std::shared_ptr<const Image> make_host_image(std::string bytes) {
  return make_image<HostImage>(std::move(bytes));
}

}  // namespace kernlet::detail
