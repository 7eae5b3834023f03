#include "jit/images/cubin_image.h"

#include "cuda/gpu.h"

namespace kernlet::detail {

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
  if (!library_) library_ = CudaLibrary::load(gpu_code(), user);
  return library_;
}

}  // namespace kernlet::detail
