#pragma once

#include <array>
#include <string>

#include "kernlet/base/place.h"

namespace kernlet::detail {

/// What a planner needs to know of a device. It is plain data, so a test can describe any GPU.
struct GpuInfo {
  static constexpr int kLargestCluster = 8;

  /// Of a GPU or the host. It lives as long as the process.
  static const GpuInfo& of(Device device);
  /// For compiling with no GPU: a well-known card of that architecture.
  static GpuInfo typical(const std::string& arch);

  /// Gives it another number of multiprocessors, and scales `resident_blocks` to match.
  void resize(int count);

  std::string arch;
  /// 90 for sm_90a, and 0 for the host.
  int capability = 0;
  /// Empty for a typical one.
  std::string name{};
  int multiprocessors = 132;
  /// The peak rate of DRAM, over the multiprocessors' highest clock.
  double dram_bytes_per_clock = 1693;
  /// The most that a block can opt into.
  int shared_bytes = 227 * 1024;
  /// How many blocks run at once, one to a multiprocessor, for each size of cluster. A cluster must
  /// fit in one GPC, which leaves some multiprocessors over.
  std::array<int, kLargestCluster + 1> resident_blocks = {0,   132, 132, 117, 120,
                                                          110, 102, 105, 120};
};

}  // namespace kernlet::detail
