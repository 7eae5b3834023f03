// y += a * x from C++. It needs no nvcc, and links against nothing of CUDA's.
#include <kernlet/kernlet.h>

#include <algorithm>
#include <iostream>
#include <vector>

namespace kl = kernlet;

constexpr const char* kSource = R"(
__global__ void axpy(float a, const float* x, float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
})";

int main() try {
  const kl::Kernel axpy(kSource, "axpy");
  constexpr int kCount = 1000;
  const kl::Launcher launch = axpy.configure(kl::cdiv(kCount, 256), 256);

  const std::vector<float> ones(kCount, 1.0F);
  std::vector<float> host = ones;
  const kl::ArrayView x(ones.data(), {kCount}, kl::Device::host());
  const kl::ArrayView y(host.data(), {kCount}, kl::Device::host());
  if (kl::gpu_count() > 0) {
    const kl::DeviceArray gpu_y(y);
    launch(2.0F, kl::DeviceArray(x), gpu_y, kCount);
    gpu_y.copy_to(std::as_writable_bytes(std::span(host)));
  } else {
    launch(2.0F, x, y, kCount);
  }

  const auto right = std::ranges::count(host, 3.0F);
  std::cout << right << " of " << kCount << " values are 3, on " << kl::default_device().to_string()
            << '\n';
  return right == kCount ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
