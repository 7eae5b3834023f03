#pragma once

#include "base/text.h"
#include "gemm/cutlass/library.h"
#include "gemm/variants.h"
#include "kernlet/base/error.h"
#include "kernlet/base/hooks.h"

namespace kernlet::detail {

/// The libraries of one epilogue.
class Libraries {
 public:
  /// If the engine was not asked for by name and is not installed, gives null and a warning.
  template <class Build>
  std::shared_ptr<const LibraryKernel> get(const VariantKey& key, gemm::Engine engine,
                                           const Build& build) {
    const auto is_missing = [&] {
      try {
        return !built_.get(key, build);
      } catch (const SetupError& error) {
        warn_once("cutlass",
                  cat("Products run on the portable engine, which is many times slower than "
                      "CUTLASS. Pass engine=\"portable\" to silence this.\n",
                      error.what()));
        return true;
      }
    };
    if (engine == gemm::Engine::Auto && missing_.get(key, is_missing)) return nullptr;
    return built_.get(key, build);
  }

 private:
  MadeOnce<VariantKey, std::shared_ptr<const LibraryKernel>> built_;
  /// Those that could not be built, so that each call does not look for nvcc again.
  MadeOnce<VariantKey, bool> missing_;
};

}  // namespace kernlet::detail
