#pragma once

#include <memory>

#include "compile/compiler.h"

namespace kernlet::detail {

/// The compile that made some kernels, so that it can be run again for another product.
class Recipe {
 public:
  explicit Recipe(const CompileRequest& request)
      : source_(request.source), request_(request.of(source_)) {}
  Recipe(const Recipe&) = delete;
  Recipe& operator=(const Recipe&) = delete;
  ~Recipe() = default;

  const Source& source() const { return source_; }

  /// Through the cache. `name` is the kernel's. Throws CompileError.
  std::string build(Product product, const std::string& name) const;

 private:
  Source source_;
  CompileRequest request_;
};

}  // namespace kernlet::detail
