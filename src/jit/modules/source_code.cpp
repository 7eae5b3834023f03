// A module's code, compiled from source.
#include <algorithm>
#include <map>

#include "base/text.h"
#include "compile/diagnostics.h"
#include "compile/includes/source_pack.h"
#include "compile/signature/type_names.h"
#include "jit/modules/module_code.h"
#include "jit/program.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

class SourceCode final : public ModuleCode {
 public:
  SourceCode(Source source, const std::vector<std::string>& names)
      : source_(SourcePack::unused(std::move(source))), names_(names) {
    if (names.empty()) throw ArgumentValueError("A Module needs kernels. List their names.");
    for (const std::string& name : names) KernelName::parse(name);
  }

  std::vector<std::string> names() override { return names_; }

  std::optional<std::size_t> find(const std::string& name) override {
    const auto found = std::ranges::find(names_, canonical_type(name), canonical_type);
    if (found == names_.end()) return std::nullopt;
    return found - names_.begin();
  }

  std::shared_ptr<const CompiledKernel> kernel(std::size_t index, const Target& target) override {
    return built(target.arch).kernels[index];
  }

  const Image& image(const Target& target) override { return *built(target.arch).image; }

  // The first compile could not know which variables would be asked for, so this takes another.
  VariableInfo variable(const std::string& name, const Target& target) override {
    std::map<std::string, VariableInfo>& variables = built(target.arch).variables;
    if (const auto found = variables.find(name); found != variables.end()) return found->second;
    Program program(source_, target.arch);
    const std::size_t index = program.add_variable(name);
    Builder builder;
    const bool valid = is_identifier(replace_all(name.substr(0, name.find('<')), "::", "")) &&
                       program.build(builder, cat("the type of the variable ", name));
    const std::optional<Signature> type = valid ? program.signature(index) : std::nullopt;
    if (!type) {
      throw ArgumentValueError(cat("The module has no __device__ or __constant__ variable '", name,
                                   "'. Check the spelling and the namespace."));
    }
    builder.keep_answers();
    return variables[name] = {program.symbol(index), type->parameters.front()};
  }

  void save(RecordWriter& bytes) const override {
    SourcePack::write(source_, bytes.text("source"));
    bytes.texts(names_);
  }

 private:
  struct Compiled {
    std::shared_ptr<const Image> image;
    std::vector<std::shared_ptr<const CompiledKernel>> kernels{};
    std::map<std::string, VariableInfo> variables{};
  };

  Compiled& built(const std::string& arch) {
    if (const auto found = by_arch_.find(arch); found != by_arch_.end()) return found->second;
    Program program(source_, arch);
    program.keep_variables();
    for (const std::string& name : names_) program.add_kernel(KernelName::parse(name));
    Builder builder;
    if (!program.build(builder, cat("the module of ", join(names_, ", ")))) program.throw_failure();
    builder.keep_answers();
    Compiled result{program.image()};
    for (std::size_t i = 0; i < names_.size(); ++i) result.kernels.push_back(program.kernel(i));
    return by_arch_[arch] = std::move(result);
  }

  Source source_;
  std::vector<std::string> names_;
  std::map<std::string, Compiled> by_arch_;
};

}  // namespace

std::unique_ptr<ModuleCode> code_from_source(Source source, const std::vector<std::string>& names) {
  return std::make_unique<SourceCode>(std::move(source), names);
}

}  // namespace kernlet::detail
