#pragma once

#include <dlfcn.h>

#include <memory>
#include <string>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {

/// A library opened with dlopen. Copies share it.
class SharedLibrary {
 public:
  /// It stays loaded until the process ends: other threads and the library's own exit handlers may
  /// still need it.
  explicit SharedLibrary(const std::string& path) : SharedLibrary(path, RTLD_NODELETE) {}
  /// It is unloaded with its last copy. Throws SetupError.
  static SharedLibrary from_bytes(std::string_view bytes);

  /// Sends the library's own calls of an imported function to `replacement`.
  void redirect_import(std::string_view name, void* replacement) const;

  /// What the addresses in its file count from.
  char* base() const;

  explicit operator bool() const { return handle_ != nullptr; }
  /// Why it did not open.
  const std::string& failure() const { return failure_; }

  void* find(const char* name) const { return dlsym(handle_.get(), name); }

  template <class Function>
  void require(Function& function, const char* name) const {
    function = reinterpret_cast<Function>(find(name));
    if (!function) throw SetupError(cat(path_, " has no function ", name, ". Upgrade it."));
  }

 private:
  SharedLibrary(const std::string& path, int flags);

  std::string path_;
  std::shared_ptr<void> handle_;
  std::string failure_;
};

}  // namespace kernlet::detail
