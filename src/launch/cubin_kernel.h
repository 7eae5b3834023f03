#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "cuda/driver.h"
#include "kernlet/launch/compiled_kernel.h"

namespace kernlet::detail {

/// A GPU binary. The kernels that came from one compile share it, and so share its variables.
class CubinImage {
 public:
  explicit CubinImage(std::string bytes) : bytes_(std::move(bytes)) {}

  const std::string& bytes() const { return bytes_; }
  /// Loads it at first use. It is never unloaded: a CUDA graph that captured one of its kernels may
  /// outlive every object of ours.
  CUlibrary library(std::string_view kernel) const;

 private:
  std::string bytes_;
  mutable std::mutex mutex_;  // Guards library_.
  mutable CUlibrary library_ = nullptr;
};

class CubinKernel final : public CompiledKernel {
 public:
  CubinKernel(Description description, std::shared_ptr<const CubinImage> image)
      : CompiledKernel(std::move(description)), image_(std::move(image)) {}

  std::string_view binary() const override { return image_->bytes(); }

 private:
  std::unique_ptr<Executable> load(Device device) const override;

  std::shared_ptr<const CubinImage> image_;
};

}  // namespace kernlet::detail
