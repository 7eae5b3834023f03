#include "launch/cubin_kernel.h"

#include "base/text.h"
#include "cuda/gpu.h"
#include "kernlet/base/error.h"
#include "launch/gpu_executable.h"

namespace kernlet::detail {
namespace {

class CubinKernel final : public CompiledKernel {
 public:
  CubinKernel(Description description, std::shared_ptr<const CubinImage> image)
      : CompiledKernel(std::move(description)), image_(std::move(image)) {}

  std::string_view binary() const override { return image_->bytes(); }

 private:
  std::unique_ptr<Executable> load(Device device) const override {
    const ContextScope scope(Gpu::get(device));
    CUkernel kernel = nullptr;
    const std::shared_ptr<const CudaLibrary>& library = image_->library(name());
    check(driver().cuLibraryGetKernel(&kernel, library->handle(), symbol().c_str()),
          "cuLibraryGetKernel", name());

    // The driver copies as many bytes as the binary says, so both must agree.
    std::vector<std::size_t> expected;
    for (const Parameter& parameter : signature().parameters) expected.push_back(parameter.size);
    if (const std::vector<std::size_t> sizes = parameter_sizes(kernel, expected.size());
        sizes != expected) {
      throw Error(cat(name(), ": the binary's parameters have sizes (", join(sizes, ", "),
                      "), which do not match ", signature().to_string(),
                      ". Please report this, with the source."));
    }
    return std::make_unique<GpuExecutable>(name(), library, kernel, std::move(expected), device);
  }

  std::shared_ptr<const CubinImage> image_;
};

}  // namespace

std::vector<std::size_t> parameter_sizes(CUkernel kernel, std::size_t most) {
  std::vector<std::size_t> sizes;
  while (sizes.size() < most) {
    std::size_t offset = 0;
    std::size_t size = 0;
    const CUresult result = driver().cuKernelGetParamInfo(kernel, sizes.size(), &offset, &size);
    if (result == CUDA_ERROR_INVALID_VALUE) return sizes;
    check(result, "cuKernelGetParamInfo");
    sizes.push_back(size);
  }
  return sizes;
}

std::shared_ptr<const CompiledKernel> CubinImage::kernel(
    CompiledKernel::Description description) const {
  return std::make_shared<const CubinKernel>(
      std::move(description), std::static_pointer_cast<const CubinImage>(shared_from_this()));
}

std::optional<Image::Storage> CubinImage::variable(const std::string& symbol, Device device) const {
  const ContextScope scope(Gpu::get(device));
  CUdeviceptr address = 0;
  std::size_t size = 0;
  const CUresult result =
      driver().cuLibraryGetGlobal(&address, &size, library(symbol)->handle(), symbol.c_str());
  if (result == CUDA_ERROR_NOT_FOUND) return std::nullopt;
  check(result, "cuLibraryGetGlobal", symbol);
  return Storage{reinterpret_cast<void*>(address), size};
}

void CubinImage::copy(void* to, const void* from, std::size_t size, Device device) const {
  Gpu::get(device).copy_in_order(to, from, size);
}

const std::shared_ptr<const CudaLibrary>& CubinImage::library(std::string_view user) const {
  const std::scoped_lock lock(mutex_);
  if (!library_) library_ = CudaLibrary::load(bytes(), user);
  return library_;
}

}  // namespace kernlet::detail
