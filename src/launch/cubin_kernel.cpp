#include "launch/cubin_kernel.h"

#include "base/text.h"
#include "cuda/gpu.h"
#include "kernlet/base/error.h"
#include "launch/gpu_executable.h"

namespace kernlet::detail {
namespace {

std::vector<std::size_t> parameter_sizes(CUkernel kernel) {
  std::vector<std::size_t> sizes;
  std::size_t offset = 0;
  std::size_t size = 0;
  while (driver().cuKernelGetParamInfo(kernel, sizes.size(), &offset, &size) == CUDA_SUCCESS) {
    sizes.push_back(size);
  }
  return sizes;
}

}  // namespace

CUlibrary CubinImage::library(std::string_view kernel) const {
  const std::scoped_lock lock(mutex_);
  if (!library_) {
    CUlibrary loaded = nullptr;
    check(driver().cuLibraryLoadData(&loaded, bytes_.c_str(), nullptr, nullptr, 0, nullptr, nullptr,
                                     0),
          "cuLibraryLoadData", kernel);
    library_ = loaded;
  }
  return library_;
}

std::unique_ptr<Executable> CubinKernel::load(Device device) const {
  const Gpu& gpu = Gpu::get(device);
  const ContextScope scope(gpu);
  CUkernel kernel = nullptr;
  check(driver().cuLibraryGetKernel(&kernel, image_->library(name()), symbol().c_str()),
        "cuLibraryGetKernel", name());

  // The driver copies as many bytes as the binary says, so both must agree.
  std::vector<std::size_t> expected;
  for (const Parameter& parameter : signature().parameters) expected.push_back(parameter.size);
  if (const std::vector<std::size_t> sizes = parameter_sizes(kernel); sizes != expected) {
    throw Error(cat(name(), ": the binary's parameters have sizes (", join(sizes, ", "),
                    "), which do not match ", signature().to_string(),
                    ". Please report this, with the source."));
  }
  return std::make_unique<GpuExecutable>(name(), kernel, device);
}

}  // namespace kernlet::detail
