#pragma once

#include <dlfcn.h>

#include <string>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {

/// A library opened with dlopen. It stays loaded until the process ends: other threads and the
/// library's own exit handlers may still need it.
class SharedLibrary {
 public:
  explicit SharedLibrary(const std::string& path)
      : path_(path), handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
    if (!handle_) failure_ = dlerror();
  }

  /// Throws SetupError.
  static SharedLibrary from_bytes(std::string_view bytes);

  /// What the addresses in its file count from.
  char* base() const;

  explicit operator bool() const { return handle_ != nullptr; }
  /// Why it did not open.
  const std::string& failure() const { return failure_; }

  void* find(const char* name) const { return dlsym(handle_, name); }

  template <class Function>
  void require(Function& function, const char* name) const {
    function = reinterpret_cast<Function>(find(name));
    if (!function) throw SetupError(cat(path_, " has no function ", name, ". Upgrade it."));
  }

 private:
  std::string path_;
  void* handle_;
  std::string failure_;
};

}  // namespace kernlet::detail
