#include "jit/images/host_image.h"

#include <cstring>

#include "os/elf_image.h"

namespace kernlet::detail {

std::optional<Image::Storage> HostImage::variable(const std::string& symbol, Device) const {
  const std::optional<ElfSymbol> found = elf_symbol(bytes(), symbol);
  if (!found) return std::nullopt;
  const std::scoped_lock lock(mutex_);
  if (!library_) library_ = SharedLibrary::from_bytes(bytes());
  return Storage{library_->base() + found->address, found->size};
}

void HostImage::copy(void* to, const void* from, std::size_t size, Device) const {
  std::memcpy(to, from, size);
}

}  // namespace kernlet::detail
