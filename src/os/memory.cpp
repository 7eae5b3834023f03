#include "os/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

namespace kernlet::detail {

bool is_mapped(const void* address) {
  const std::uintptr_t page =
      reinterpret_cast<std::uintptr_t>(address) & -static_cast<std::uintptr_t>(getpagesize());
  return page != 0 && msync(reinterpret_cast<void*>(page), 1, MS_ASYNC) == 0;
}

}  // namespace kernlet::detail
