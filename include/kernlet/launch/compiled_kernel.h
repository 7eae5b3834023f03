#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "kernlet/base/place.h"
#include "kernlet/compile/resources.h"
#include "kernlet/compile/signature.h"

namespace kernlet {

namespace detail {
class Image;
class Recipe;
}  // namespace detail

/// One kernel, compiled for one target. Immutable, and safe to share between threads.
class CompiledKernel {
 public:
  struct Description {
    std::string name;    ///< With its template arguments: "axpy<float>".
    std::string symbol;  ///< Its name in the binary.
    std::string arch;
    std::string source;
    std::string log;
    Signature signature;
    Resources resources;
  };

  /// Internal.
  CompiledKernel(Description description, std::shared_ptr<const detail::Image> image,
                 std::shared_ptr<const detail::Recipe> recipe = nullptr)
      : description_(std::move(description)),
        image_(std::move(image)),
        recipe_(std::move(recipe)) {}
  ~CompiledKernel() = default;
  CompiledKernel(const CompiledKernel&) = delete;
  CompiledKernel& operator=(const CompiledKernel&) = delete;

  const std::string& name() const { return description_.name; }
  const std::string& symbol() const { return description_.symbol; }
  const std::string& arch() const { return description_.arch; }
  const std::string& source() const { return description_.source; }
  /// The compiler's warnings.
  const std::string& log() const { return description_.log; }
  const Signature& signature() const { return description_.signature; }
  const Resources& resources() const { return description_.resources; }
  std::string_view binary() const;
  /// For a GPU's kernel that came from source. It takes another compile, which the cache keeps.
  std::string ptx() const;
  /// For a GPU's kernel: its machine code, as nvdisasm prints it.
  std::string sass() const;

  /// Internal: the binary, which it shares with the other kernels of its compile.
  const detail::Image& image() const { return *image_; }
  /// Internal: null for a loaded binary.
  const detail::Recipe* recipe() const { return recipe_.get(); }

 private:
  Description description_;
  std::shared_ptr<const detail::Image> image_;
  std::shared_ptr<const detail::Recipe> recipe_;
};

}  // namespace kernlet
