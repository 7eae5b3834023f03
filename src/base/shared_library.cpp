#include "base/shared_library.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

namespace kernlet::detail {

// From memory, since the temporary folder may forbid running code.
SharedLibrary SharedLibrary::from_bytes(std::string_view bytes) {
  const int file = memfd_create("kernlet-kernel", MFD_CLOEXEC);
  if (file < 0 || write(file, bytes.data(), bytes.size()) != std::ssize(bytes)) {
    const std::string reason = std::generic_category().message(errno);
    if (file >= 0) close(file);
    throw SetupError(cat("Cannot load a compiled kernel: ", reason,
                         ". Check the limits on memory and open files."));
  }
  // dlopen knows a library by its path, and descriptors are used again, so each is spelled its own
  // way.
  static std::atomic<unsigned> count = 0;
  std::string path = "/proc/self/fd/";
  for (unsigned bits = ++count; bits != 0; bits /= 2) path += bits % 2 != 0 ? "./" : "../fd/";
  SharedLibrary library(cat(path, file));
  close(file);
  if (!library)
    throw SetupError(cat("Cannot load a compiled kernel: ", library.failure(),
                         ". Check that /proc is mounted, and that g++ matches this system."));
  return library;
}

char* SharedLibrary::base() const {
  link_map* map = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return reinterpret_cast<char*>(map->l_addr);
}

}  // namespace kernlet::detail
