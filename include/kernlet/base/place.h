#pragma once

#include <string>

struct CUstream_st;

namespace kernlet {

/// The same type as cudaStream_t and CUstream. Null is the legacy default stream.
using Stream = CUstream_st*;

/// The compiler target for the CPU.
inline constexpr const char* kHostArch = "host";

/// Where memory lives and where a launch runs.
class Device {
 public:
  Device() = default;

  static constexpr Device gpu(int index) { return Device(index); }
  static constexpr Device host() { return Device(kHost); }
  /// No preference: the other arguments decide.
  static constexpr Device any() { return Device(kAny); }

  constexpr bool is_host() const { return index_ == kHost; }
  constexpr bool is_any() const { return index_ == kAny; }
  constexpr bool is_gpu() const { return !is_host() && !is_any(); }
  /// The GPU's number.
  constexpr int index() const { return index_; }

  std::string to_string() const {
    if (is_gpu()) return "GPU " + std::to_string(index_);
    return is_host() ? "the host" : "any device";
  }

  constexpr bool operator==(const Device&) const = default;

 private:
  // Far from zero, so that gpu(-1) is an error and no alias.
  static constexpr int kHost = -0x7fffffff;
  static constexpr int kAny = kHost + 1;

  constexpr explicit Device(int index) : index_(index) {}

  int index_;
};

}  // namespace kernlet
