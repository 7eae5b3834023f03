#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compile/compiler.h"
#include "jit/builder.h"
#include "jit/kernel_name.h"
#include "jit/recipe.h"
#include "kernlet/launch/compiled_kernel.h"

namespace kernlet::detail {

class Image;

/// One compile of a source, with the kernels to build and the questions to ask the compiler.
/// Add those, call build(), then read the answers by the indices that adding gave.
class Program {
 public:
  Program(const Source& source, const std::string& arch);

  /// The compile fails unless the name is one kernel.
  std::size_t add_kernel(const KernelName& name);
  /// Builds nothing if the name is not one kernel.
  std::size_t add_kernel_if_any(const KernelName& name);
  /// An instantiation that a call deduced. As in C++, a plain function of the same name and
  /// signature is taken instead.
  std::size_t add_deduced_kernel(const KernelName& name);
  /// Asks for the signature that a template would have, without instantiating its body.
  std::size_t add_question(const KernelName& name);
  /// Asks whether some instance of a template has exactly the name's parameters.
  std::size_t add_parameters_question(const KernelName& name);
  /// Asks whether the template parameter at `slot` has `type` as its default. `instance` has all
  /// its arguments, and `stands_in` says which of the kernel's parameters have that one as their
  /// type.
  std::size_t add_default_question(const KernelName& instance, std::size_t slot,
                                   const std::string& type, const std::vector<bool>& stands_in);
  /// Asks for a variable's symbol, and for its type as that of a pointer parameter. Add any kernels
  /// first.
  std::size_t add_variable(const std::string& name);

  /// For a module, whose variables the host may read and write.
  void keep_variables() { request_.keeps_variables = true; }

  /// Whether the compiler took it. `what` names the work in errors and in the cache's listing.
  bool build(Builder& builder, const std::string& what);
  [[noreturn]] void throw_failure() const;
  const std::string& log() const { return output_.log; }

  /// Nothing if the name was not one kernel.
  std::optional<Signature> signature(std::size_t index) const;
  /// Null if the name was not one kernel. The kernels of a program share their variables.
  std::shared_ptr<const CompiledKernel> kernel(std::size_t index) const;
  const std::string& symbol(std::size_t index) const;
  const std::shared_ptr<const Image>& image() const { return image_; }

 private:
  struct Item {
    std::string name;
    std::size_t address;  // Its index among the output's symbols, if it has one.
  };

  /// `definition` defines, in the probe's namespace, whatever the two expressions use.
  std::size_t add(const std::string& name, const std::string& definition, const std::string& type,
                  const std::string& address);

  CompileRequest request_;
  std::vector<Item> items_;
  CompileOutput output_;
  std::string remedy_;
  std::shared_ptr<const Image> image_;
  std::shared_ptr<const Recipe> recipe_;
};

}  // namespace kernlet::detail
