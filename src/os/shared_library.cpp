#include "os/shared_library.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <span>
#include <system_error>

namespace kernlet::detail {

namespace {

const link_map& map_of(void* handle) {
  link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return *map;
}

}  // namespace

SharedLibrary::SharedLibrary(const std::string& path, int flags) : path_(path) {
  if (void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL | flags)) {
    handle_.reset(handle, dlclose);
  } else {
    failure_ = dlerror();
  }
}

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
  SharedLibrary library(cat(path, file), 0);
  close(file);
  if (!library)
    throw SetupError(cat("Cannot load a compiled kernel: ", library.failure(),
                         ". Check that /proc is mounted, and that g++ matches this system."));
  return library;
}

char* SharedLibrary::base() const { return reinterpret_cast<char*>(map_of(handle_.get()).l_addr); }

// Each import has a slot in the global offset table, which a relocation names.
void SharedLibrary::redirect_import(std::string_view name, void* replacement) const {
  std::uintptr_t dynamic[DT_JMPREL + 1] = {};
  for (const Elf64_Dyn* entry = map_of(handle_.get()).l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag <= DT_JMPREL) dynamic[entry->d_tag] = entry->d_un.d_ptr;
  }
  const auto* symbols = reinterpret_cast<const Elf64_Sym*>(dynamic[DT_SYMTAB]);
  const auto* names = reinterpret_cast<const char*>(dynamic[DT_STRTAB]);
  const std::span relocations(reinterpret_cast<const Elf64_Rela*>(dynamic[DT_JMPREL]),
                              dynamic[DT_PLTRELSZ] / sizeof(Elf64_Rela));
  for (const Elf64_Rela& relocation : relocations) {
    if (name != names + symbols[ELF64_R_SYM(relocation.r_info)].st_name) continue;
    char* slot = base() + relocation.r_offset;
    char* page = slot - reinterpret_cast<std::uintptr_t>(slot) % getpagesize();
    if (mprotect(page, 1, PROT_READ | PROT_WRITE) == 0)
      *reinterpret_cast<void**>(slot) = replacement;
  }
}

}  // namespace kernlet::detail
