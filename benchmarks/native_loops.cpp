// The two loops that have no Python in them: the driver's launch call, which is the floor, and the
// checked C++ call. benchmarks/contenders.py loads this, so that all are timed in one process.
#include <chrono>
#include <vector>

#include "cuda/driver.h"
#include "kernlet/kernlet.h"

namespace {

using kernlet::detail::check;
using kernlet::detail::driver;

/// A kernel of `arrays` pointers and an int, and the sets of arrays to rotate through.
struct Case {
  kernlet::Launcher launcher;
  std::size_t arrays;
  std::vector<float*> addresses;
  std::vector<kernlet::ArrayView> views{};
  CUkernel kernel = nullptr;
};

template <class Launch>
double seconds_for(const Case& c, int launches, Launch launch) {
  std::size_t first = 0;
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < launches; ++i) {
    launch(first, i);
    first += c.arrays;
    if (first == c.addresses.size()) first = 0;
  }
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <std::size_t... kIndex>
double time_calls(const Case& c, int launches, std::index_sequence<kIndex...>) {
  return seconds_for(c, launches, [&](std::size_t first, int value) {
    const kernlet::ArrayView* views = &c.views[first];
    c.launcher(views[kIndex]..., value);
  });
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

void* new_case(const char* source, const char* name, std::size_t arrays, std::size_t sets,
               float** addresses, std::int64_t length) {
  const kernlet::Kernel kernel(source, name);
  auto* c = new Case{kernel.configure(1, 32), arrays, {addresses, addresses + arrays * sets}};
  for (float* address : c->addresses) {
    c->views.emplace_back(address, kernlet::Extents{length}, kernlet::current_gpu());
  }
  const auto compiled = kernel.compile();
  CUlibrary library = nullptr;
  check(driver().cuLibraryLoadData(&library, compiled->binary().data(), nullptr, nullptr, 0,
                                   nullptr, nullptr, 0),
        "cuLibraryLoadData");
  check(driver().cuLibraryGetKernel(&c->kernel, library, compiled->symbol().c_str()),
        "cuLibraryGetKernel");
  return c;
}

double time_driver(void* opaque, int launches) {
  Case& c = *static_cast<Case*>(opaque);
  const auto launch = driver().cuLaunchKernel;
  std::vector<void*> parameters(c.arrays + 1);
  return seconds_for(c, launches, [&](std::size_t first, int value) {
    for (std::size_t k = 0; k < c.arrays; ++k) parameters[k] = &c.addresses[first + k];
    parameters[c.arrays] = &value;
    check(launch(reinterpret_cast<CUfunction>(c.kernel), 1, 1, 1, 32, 1, 1, 0, nullptr,
                 parameters.data(), nullptr),
          "cuLaunchKernel");
  });
}

double time_checked(void* opaque, int launches) {
  const Case& c = *static_cast<Case*>(opaque);
  if (c.arrays == 1) return time_calls(c, launches, std::make_index_sequence<1>());
  if (c.arrays == 3) return time_calls(c, launches, std::make_index_sequence<3>());
  return time_calls(c, launches, std::make_index_sequence<26>());
}
}
#pragma GCC visibility pop
