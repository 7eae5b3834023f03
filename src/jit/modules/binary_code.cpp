// A module's code, from a binary that was built elsewhere.
#include <algorithm>
#include <cstring>
#include <map>

#include "base/text.h"
#include "compile/encoding.h"
#include "compile/signature/demangle.h"
#include "compile/signature/type_names.h"
#include "cuda/gpu.h"
#include "jit/images/cubin_image.h"
#include "jit/modules/module_code.h"
#include "kernlet/base/error.h"
#include "kernlet/cuda/device.h"
#include "os/elf_image.h"

namespace kernlet::detail {
namespace {

/// The driver is given no length, so it would read past the end of a file that was cut short.
std::string checked(std::string bytes, const std::string& label) {
  struct FatbinHeader {
    std::uint32_t magic;
    std::uint16_t version;
    std::uint16_t header_size;
    std::uint64_t size;
  } fatbin{};
  bytes.copy(reinterpret_cast<char*>(&fatbin), sizeof fatbin);
  const bool is_fatbin = fatbin.magic == 0xba55ed50;
  if (is_fatbin ? fatbin.size < bytes.size() && fatbin.size + fatbin.header_size <= bytes.size()
                : is_whole_cubin(bytes)) {
    return bytes;
  }
  bytes = plain_text(std::move(bytes));
  if (!is_fatbin && !bytes.starts_with('\x7f') && contains(bytes, ".version") &&
      contains(bytes, ".target"))
    return bytes;
  throw ArgumentValueError(
      cat('\'', label, "' is not a whole cubin, fatbin or PTX file. Make one with ",
          "nvcc -cubin, -fatbin or -ptx; for source, use Module(source, names)."));
}

class BinaryCode final : public ModuleCode {
 public:
  BinaryCode(std::string bytes, std::string label)
      : image_(make_image<CubinImage>(checked(std::move(bytes), label))),
        label_(std::move(label)) {}

  std::vector<std::string> names() override {
    std::vector<std::string> names;
    for (const Entry& entry : entries()) {
      const auto same = [&](const Entry& other) { return other.parts.name == entry.parts.name; };
      const bool overloaded = std::ranges::count_if(entries_, same) > 1;
      names.push_back(overloaded ? entry.parts.to_string() : entry.parts.name);
    }
    return names;
  }

  std::optional<std::size_t> find(const std::string& name) override {
    const std::vector<std::string> known = names();
    for (std::size_t i = 0; i < known.size(); ++i) {
      const std::string wanted = canonical_type(name);
      if (wanted == known[i] || wanted == entries_[i].parts.to_string() ||
          name == entries_[i].symbol)
        return i;
    }
    return std::nullopt;
  }

  std::shared_ptr<const CompiledKernel> kernel(std::size_t index, const Target& target) override {
    Entry& entry = entries_[index];
    std::shared_ptr<const CompiledKernel>& compiled = entry.by_arch[target.arch];
    if (compiled) return compiled;
    const Gpu& gpu = Gpu::get(place(target));
    const ContextScope scope(gpu);
    const auto attribute = [&](CUfunction_attribute which) {
      int value = 0;
      check(driver().cuKernelGetAttribute(&value, which, entry.handle, gpu.handle()),
            "cuKernelGetAttribute", label_);
      return value;
    };
    const Resources resources{.registers = attribute(CU_FUNC_ATTRIBUTE_NUM_REGS),
                              .shared_bytes = attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
                              .stack_bytes = attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)};
    compiled = std::make_shared<const CompiledKernel>(
        CompiledKernel::Description{entry.parts.name, entry.symbol, arch_of(place(target)), "", "",
                                    signature_of(entry.parts, parameter_sizes(entry.handle)),
                                    resources},
        image_);
    return compiled;
  }

  const Image& image(const Target& target) override {
    place(target);
    return *image_;
  }

  VariableInfo variable(const std::string& name, const Target&) override {
    return {mangle_variable(name), std::nullopt};
  }

  void save(RecordWriter& bytes) const override {
    bytes.text("binary").text(image_->bytes()).text(label_);
  }

 private:
  struct Entry {
    CUkernel handle;
    std::string symbol;
    Demangled parts;
    std::map<std::string, std::shared_ptr<const CompiledKernel>> by_arch{};
  };

  Device place(const Target& target) const {
    if (!target.device.is_host()) return target.device.is_any() ? current_gpu() : target.device;
    throw ArgumentValueError(cat('\'', label_,
                                 "' is GPU code, and the arrays are on the host. Copy them ",
                                 "to a GPU, as kernlet.to_device(x) does."));
  }

  const std::vector<Entry>& entries() {
    if (!entries_.empty()) return entries_;
    const ContextScope scope(Gpu::get(current_gpu()));
    CUlibrary library = image_->library(label_)->handle();
    unsigned count = 0;
    check(driver().cuLibraryGetKernelCount(&count, library), "cuLibraryGetKernelCount", label_);
    std::vector<CUkernel> handles(count);
    if (count > 0)
      check(driver().cuLibraryEnumerateKernels(handles.data(), count, library),
            "cuLibraryEnumerateKernels", label_);
    std::vector<Entry> found;
    for (CUkernel handle : handles) {
      const char* symbol = nullptr;
      check(driver().cuKernelGetName(&symbol, handle), "cuKernelGetName", label_);
      found.push_back({handle, symbol, demangle(symbol)});
    }
    std::ranges::sort(found, {}, [](const Entry& entry) { return entry.parts.to_string(); });
    return entries_ = std::move(found);
  }

  std::shared_ptr<const CubinImage> image_;
  std::string label_;
  std::vector<Entry> entries_;
};

}  // namespace

std::unique_ptr<ModuleCode> code_from_binary(std::string bytes, std::string label) {
  return std::make_unique<BinaryCode>(std::move(bytes), std::move(label));
}

}  // namespace kernlet::detail
