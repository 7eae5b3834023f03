#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "cuda/library.h"
#include "jit/images/image.h"

namespace kernlet::detail {

/// Code for GPUs: a cubin, a fatbin or PTX.
class CubinImage : public Image {
 public:
  using Image::Image;

  std::optional<Storage> variable(const std::string& symbol, Device device) const override;
  void copy(void* to, const void* from, std::size_t size, Device device) const override;

  /// Loads it at first use. `user` is for errors.
  const std::shared_ptr<const CudaLibrary>& library(std::string_view user) const;

  /// What the driver loads.
  virtual const std::string& gpu_code() const { return bytes(); }

 private:
  mutable std::mutex mutex_;  // Guards library_.
  mutable std::shared_ptr<const CudaLibrary> library_;
};

/// What the driver copies for each parameter. Only a call that fails tells where they end, and
/// compute-sanitizer reports it; `most` spares that call.
std::vector<std::size_t> parameter_sizes(CUkernel kernel, std::size_t most = SIZE_MAX);

}  // namespace kernlet::detail
