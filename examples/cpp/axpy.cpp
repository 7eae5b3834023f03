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
  if (kl::gpu_count() == 0) {
    std::cout << "No GPU, so nothing ran. Compiled axpy"
              << axpy.compile({}, "sm_90a")->signature().to_string() << '\n';
    return 0;
  }

  constexpr int kCount = 1000;
  std::vector<float> host(kCount, 1.0F);
  const kl::ArrayView ones(host.data(), {kCount}, kl::Device::host());
  const kl::DeviceArray x(ones);
  const kl::DeviceArray y(ones);

  axpy.configure(kl::cdiv(kCount, 256), 256)(2.0F, x, y, kCount);

  y.copy_to(std::as_writable_bytes(std::span(host)));
  const auto right = std::ranges::count(host, 3.0F);
  std::cout << right << " of " << kCount << " values are 3\n";
  return right == kCount ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
