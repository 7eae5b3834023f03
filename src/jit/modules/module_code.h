#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/record.h"
#include "jit/images/image.h"
#include "jit/resolver.h"
#include "kernlet/compile/source.h"

namespace kernlet::detail {

struct VariableInfo {
  std::string symbol;
  /// The type of a pointer to it, where that is known.
  std::optional<Parameter> pointer;
};

/// Where a Module's binary comes from. Its module makes one call at a time.
class ModuleCode {
 public:
  ModuleCode() = default;
  virtual ~ModuleCode() = default;
  ModuleCode(const ModuleCode&) = delete;
  ModuleCode& operator=(const ModuleCode&) = delete;

  virtual std::vector<std::string> names() = 0;
  /// The index among names() of the kernel that `name` means, if there is exactly one.
  virtual std::optional<std::size_t> find(const std::string& name) = 0;
  /// The same request gives the same object again.
  virtual std::shared_ptr<const CompiledKernel> kernel(std::size_t index, const Target& target) = 0;
  virtual const Image& image(const Target& target) = 0;
  virtual VariableInfo variable(const std::string& name, const Target& target) = 0;
  /// Writes "source" or "binary", then what code_from_source() or code_from_binary() takes.
  virtual void save(RecordWriter& bytes) const = 0;
};

std::unique_ptr<ModuleCode> code_from_source(Source source, const std::vector<std::string>& names);
/// `label` is for errors.
std::unique_ptr<ModuleCode> code_from_binary(std::string bytes, std::string label);

}  // namespace kernlet::detail
