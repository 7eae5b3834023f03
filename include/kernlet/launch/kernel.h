#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernlet/compile/source.h"
#include "kernlet/launch/argument.h"
#include "kernlet/launch/compiled_kernel.h"
#include "kernlet/launch/launch_config.h"
#include "kernlet/launch/occupancy.h"

namespace kernlet {

namespace detail {
class Dispatcher;
class Resolver;
}  // namespace detail
class Launcher;
class Module;

/// A template argument: a dtype, C++ text, an integer or a bool.
class TemplateArgument {
 public:
  /// One that each call deduces.
  TemplateArgument() = default;
  TemplateArgument(DType dtype);
  /// A dtype's name, such as "float32", counts as that dtype.
  TemplateArgument(const std::string& text);
  TemplateArgument(const char* text) : TemplateArgument(std::string(text)) {}
  template <std::integral T>
  TemplateArgument(T value) : text_(Scalar(value).to_string()) {}

  /// Empty if it is to be deduced.
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

/// A CUDA C++ kernel, compiled at first use. Copies share what has been compiled. Any thread may
/// use it.
class Kernel {
 public:
  /// `name` may be qualified, an instantiation ("ns::sum<float, 256>"), or have parameters that
  /// pick an overload ("scale(float*, int)"). A template's other type parameters follow each call.
  Kernel(Source source, const std::string& name);
  Kernel(std::string source, const std::string& name, CompileOptions options = {})
      : Kernel(Source(std::move(source), std::move(options)), name) {}

  static Kernel from_file(const std::filesystem::path& path, const std::string& name,
                          CompileOptions options = {}) {
    return {Source::from_file(path, std::move(options)), name};
  }

  const std::string& name() const;

  /// With template arguments given: first for those marked to be deduced, then after the last.
  Kernel specialize(const std::vector<TemplateArgument>& arguments) const;

  Launcher configure(const LaunchConfig& config) const;
  Launcher configure(Dim3 grid, Dim3 block) const;

  /// Compiles for `arch`, such as "sm_90a", which needs no GPU; else for where a launch with the
  /// examples would run. Any examples are checked as a launch would check them.
  std::shared_ptr<const CompiledKernel> compile(Arguments examples = {},
                                                const std::string& arch = {}) const;

  /// Bytes for another process or machine, which every later release reads too. They hold the
  /// source, the options and the user's headers, and no compiled code.
  std::string serialize() const;
  static Kernel deserialize(std::string_view bytes);

  /// The module that it belongs to, if any.
  std::optional<Module> module() const;

  /// Internal: what its copies share.
  detail::Dispatcher& dispatcher() const { return *dispatcher_; }

 private:
  friend class Launcher;
  friend class Module;

  explicit Kernel(std::unique_ptr<detail::Resolver> resolver);

  std::shared_ptr<detail::Dispatcher> dispatcher_;
};

/// A kernel and the shape of its launches.
class Launcher {
 public:
  Launcher(Kernel kernel, const LaunchConfig& config);

  /// Checks every argument against the signature, then launches. Takes ArrayView, DeviceArray,
  /// Pointer, nullptr, Scalar, plain numbers, TensorMap and Argument.
  template <class... Args>
  void operator()(const Args&... args) const {
    const std::array<Argument, sizeof...(Args)> arguments = {Argument(args)...};
    launch(arguments);
  }

  void launch(Arguments arguments) const;
  /// Internal: the same. It sets `written` before the kernel runs, and not in a sequence's
  /// function.
  void launch_noting_writes(Arguments arguments, detail::WrittenArguments& written) const;

  /// Of a launch on a GPU with these arguments, which are checked. It compiles, and launches
  /// nothing.
  Occupancy occupancy(Arguments arguments) const;

  /// Changes the grid and the block. No other thread may be using this launcher.
  void resize(const Dim3& grid, const Dim3& block);

  const Kernel& kernel() const { return kernel_; }
  const LaunchConfig& config() const { return config_; }

 private:
  Kernel kernel_;
  LaunchConfig config_;
};

inline Launcher Kernel::configure(const LaunchConfig& config) const { return {*this, config}; }

inline Launcher Kernel::configure(Dim3 grid, Dim3 block) const {
  return {*this, {.grid = grid, .block = block}};
}

}  // namespace kernlet
