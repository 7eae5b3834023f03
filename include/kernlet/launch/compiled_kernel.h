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
class Executable;
}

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

  virtual ~CompiledKernel();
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
  virtual std::string_view binary() const = 0;

  /// Internal: the kernel, ready to run on a device. It lives as long as this object.
  const detail::Executable& on(Device device) const;

 protected:
  explicit CompiledKernel(Description description);

 private:
  virtual std::unique_ptr<detail::Executable> load(Device device) const = 0;

  Description description_;
  mutable std::mutex mutex_;  // Guards loaded_.
  mutable std::map<int, std::unique_ptr<detail::Executable>> loaded_;
};

}  // namespace kernlet
