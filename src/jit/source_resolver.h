#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "jit/deduction.h"
#include "jit/program.h"
#include "jit/resolver.h"
#include "kernlet/compile/source.h"

namespace kernlet::detail {

/// Compiles one kernel of a source, and deduces its template arguments if it has any.
class SourceResolver final : public Resolver {
 public:
  /// With `open_ended`, template parameters after the given ones follow the call even where they
  /// have defaults, as in a C++ call. Without it, a name that is one kernel means that kernel.
  SourceResolver(Source source, KernelName name, bool open_ended)
      : source_(std::move(source)), name_(std::move(name)), open_ended_(open_ended) {}

  std::string name() const override { return name_.to_string(); }
  Resolved resolve(const Target& target, Arguments arguments) override;
  Signature outline(const Target& target) override;
  std::unique_ptr<Resolver> specialize(const TemplateArguments& arguments) const override;
  Origin origin() const override { return {&source_, name_, open_ended_}; }

 private:
  using Lists = std::vector<TemplateArguments>;

  /// What is known for one target.
  struct Knowledge {
    std::string arch;
    /// The kernel that the name alone means, if any.
    std::shared_ptr<const CompiledKernel> named{};
    /// The signatures with 0, 1, 2... holes, where the template takes that many.
    std::vector<Instance> patterns{};
    /// Some parameter takes real types but no hole.
    bool constrained = false;
    bool variadic = false;
    bool follows_types = false;
    /// Nothing for questions that the compiler answered with an error.
    std::map<Lists, std::optional<std::vector<Instance>>> answers{};
    std::map<std::vector<std::string>, std::optional<KernelName>> closest{};
    /// For deduced arguments and a slot among them: whether its declared default is the wider type.
    std::map<std::pair<TemplateArguments, std::size_t>, bool> wide_defaults{};
    std::map<std::string, std::shared_ptr<const CompiledKernel>> instantiated{};
  };

  TemplateArguments given() const { return name_.arguments.value_or(TemplateArguments{}); }
  Resolved find_or_build(const Target& target, Arguments arguments);
  /// Builds a program of questions.
  bool answer(Program& program) const;
  Knowledge& knowledge_of(const std::string& arch);
  Knowledge learn(const std::string& arch) const;
  bool learn_with_holes(Knowledge& known, bool build_named) const;
  const std::optional<std::vector<Instance>>& ask(Knowledge& known, const Lists& lists) const;
  std::optional<Instance> pattern_for(Knowledge& known, std::size_t count) const;
  std::vector<Instance> search(Knowledge& known, Arguments arguments) const;
  std::optional<KernelName> ask_closer(Knowledge& known, const Instance& pattern,
                                       const Deduced& deduced, Arguments arguments) const;
  void apply_wide_defaults(Knowledge& known, Deduced& deduced) const;
  KernelName deduce_name(Knowledge& known, Arguments arguments) const;
  [[noreturn]] void refuse(const std::string& problem) const;

  const Source source_;
  const KernelName name_;
  const bool open_ended_;
  std::map<std::string, Knowledge> by_arch_;
  mutable Builder builder_;
  /// The types of the call being resolved, for messages.
  std::string call_;
};

}  // namespace kernlet::detail
