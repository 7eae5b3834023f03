#include "gemm/site.h"

#include <algorithm>
#include <atomic>

#include "base/text.h"
#include "cuda/scratch.h"
#include "gemm/variants.h"
#include "kernlet/cuda/device.h"
#include "launch/placement.h"
#include "launch/rehearsal.h"

namespace kernlet::detail {
namespace {

int capability_of(const std::string& arch) {
  return arch.starts_with("sm_") ? leading_int(arch.substr(3)) : 0;
}

const Site& site_of(Device device) {
  static auto& sites = *new MadeOnce<int, Site>;
  static std::atomic<const Site*> last = nullptr;
  const Site* site = last.load(std::memory_order_acquire);
  if (site && site->device == device) return *site;
  site = &sites.get(device.index(), [&] {
    const std::string arch = arch_of(device);
    return Site{
        arch, capability_of(arch), device,
        device.is_gpu() ? Gpu::get(device).attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) : 0};
  });
  last.store(site, std::memory_order_release);
  return *site;
}

}  // namespace

Site Site::for_compiling(std::string_view function, Arguments arguments, const std::string& arch) {
  const std::string target = arch.empty() ? arch_of(launch_device(function, {}, arguments)) : arch;
  return {target, capability_of(target)};
}

std::shared_ptr<const CompiledKernel> Site::run(const Kernel& kernel, std::int64_t blocks,
                                                int threads,
                                                std::initializer_list<Argument> arguments) const {
  if (!launches()) return kernel.compile({}, arch);
  kernel
      .configure({.grid = std::min<std::int64_t>(blocks, 1 << 20),
                  .block = threads,
                  .stream = stream,
                  .device = device})
      .launch({arguments.begin(), arguments.size()});
  return nullptr;
}

std::shared_ptr<void> Site::scratch(std::size_t bytes) const {
  if (!launches() || bytes == 0) return nullptr;
  Rehearsal* rehearsal = Rehearsal::current();
  return rehearsal ? rehearsal->scratch(bytes) : scratch_memory(bytes, device, stream);
}

OpenSite::OpenSite(std::string_view function, Arguments arguments, std::optional<Stream> stream)
    : site_(site_of(launch_device(function, {.stream = stream}, arguments))) {
  site_.stream = stream.value_or(nullptr);
  if (site_.device.is_host()) return;
  require_stream_on(site_.device, function, stream);
  scope_.emplace(Gpu::get(site_.device));
  if (Rehearsal::current()) return;
  const StreamPlan& streams = streams_.emplace(LaunchConfig{.stream = stream}, arguments);
  site_.stream = streams.stream();
  streams.order_before();
}

void OpenSite::finish() const {
  if (streams_) streams_->order_after();
}

}  // namespace kernlet::detail
