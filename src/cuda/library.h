#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <string_view>

#include "cuda/stream.h"

namespace kernlet::detail {

/// A cubin, fatbin or PTX that the driver has loaded. It is unloaded once it has no owner and no
/// captured graph uses it. The driver then waits for the launches that are still running.
class CudaLibrary {
 public:
  /// `user` is for errors.
  static std::shared_ptr<const CudaLibrary> load(const std::string& image, std::string_view user);
  /// Unloads those that only graphs had kept, where the graphs are gone.
  static void unload_unused();

  CUlibrary handle() const { return handle_; }

  /// After each launch of one of its kernels. If the launch was captured, the graph keeps the
  /// library loaded, as do the graph's copies and executables.
  void note_launch(Stream stream) const {
    if (!same_stream(stream, nullptr)) retain_for_capture(stream);
  }

 private:
  CudaLibrary() = default;
  static void retire(const CudaLibrary* library);
  void retain_for_capture(Stream stream) const;

  CUlibrary handle_ = nullptr;
  mutable std::atomic<int> graphs_ = 0;
  mutable std::atomic<cuuint64_t> last_capture_ = ~cuuint64_t{0};
};

}  // namespace kernlet::detail
