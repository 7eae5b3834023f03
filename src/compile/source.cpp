#include "kernlet/compile/source.h"

#include <algorithm>

#include "base/text.h"
#include "compile/encoding.h"
#include "compile/flags.h"
#include "kernlet/base/error.h"
#include "os/files.h"

namespace kernlet {
namespace {

using detail::cat;
namespace fs = std::filesystem;

void refuse_reserved(std::string_view option) {
  const std::string_view flag = option.substr(0, option.find_first_of("= "));
  if (flag == "-arch" || flag == "--gpu-architecture" || flag == "-gencode") {
    throw ArgumentValueError(cat("The option ", option, " is not taken: the target comes from the ",
                                 "device. Drop it, or name a target with compile(arch=...)."));
  }
  if (flag.ends_with("-pch") || flag == "-optf" || flag == "--options-file") {
    throw ArgumentValueError(cat("The option ", option,
                                 " is not taken: the cache could not tell "
                                 "what it brings in. Give its headers or options directly."));
  }
  const bool relocatable =
      (flag == "-rdc" || flag == "--relocatable-device-code") && !option.ends_with("false");
  if (relocatable || flag == "-dc" || flag == "--device-c" || flag == "-dlto" ||
      flag == "--dlink-time-opt") {
    throw ArgumentValueError(cat("The option ", option, " is not taken: it makes code that needs ",
                                 "linking. Drop it; cooperative groups work without it."));
  }
}

/// The value of the flag at `index`, however it is written. It may take the next option too.
std::optional<std::string> flag_value(const std::vector<std::string>& options, std::size_t& index,
                                      std::string_view brief, std::string_view full) {
  const std::string_view option = detail::trim(options[index]);
  for (const std::string_view flag : {full, brief}) {
    if (!option.starts_with(flag)) continue;
    const std::string_view rest = option.substr(flag.size());
    if (rest.empty() && index + 1 < options.size()) return options[++index];
    if (rest.starts_with('=') || rest.starts_with(' '))
      return std::string(detail::trim(rest.substr(1)));
    if (flag.size() == 2) return std::string(rest);
  }
  return std::nullopt;
}

/// Gives one spelling to each flag that decides which headers are read, and moves -I flags among
/// the include folders, so that one list says where headers come from.
CompileOptions checked(CompileOptions given) {
  if (given.compiler != "auto" && given.compiler != "nvrtc" && given.compiler != "nvcc") {
    throw ArgumentValueError(cat("The compiler '", given.compiler,
                                 "' is not available. Use \"auto\", \"nvrtc\" or \"nvcc\"."));
  }
  std::vector<std::string> flags;
  for (std::size_t i = 0; i < given.options.size(); ++i) {
    const std::string_view option = detail::trim(given.options[i]);
    refuse_reserved(option);
    if (const auto folder = flag_value(given.options, i, "-I", "--include-path")) {
      given.include_dirs.emplace_back(*folder);
    } else if (const auto system = flag_value(given.options, i, "-isystem", "--system-include")) {
      given.include_dirs.emplace_back(*system);
    } else if (const auto macro = flag_value(given.options, i, "-D", "--define-macro")) {
      flags.push_back("-D" + *macro);
    } else if (const auto header = flag_value(given.options, i, "-include", "--pre-include")) {
      flags.push_back(cat(detail::kPreInclude,
                          detail::is_file(*header) ? fs::absolute(*header).string() : *header));
    } else if (!option.empty()) {
      flags.emplace_back(option);
    }
  }
  given.options = std::move(flags);
  for (fs::path& folder : given.include_dirs) folder = fs::absolute(folder.empty() ? "." : folder);
  for (const auto& [name, value] : given.defines) {
    if (!detail::is_identifier(std::string_view(name).substr(0, name.find('('))) ||
        value.find_first_of(std::string_view("\n\r\0", 3)) != std::string::npos) {
      throw ArgumentValueError(cat("Cannot define '", name, "': a macro's name is an identifier, ",
                                   "and its value is one line."));
    }
  }
  return given;
}

}  // namespace

Source::Source(std::string text, CompileOptions options)
    : text_(detail::plain_text(std::move(text))),
      options_(checked(std::move(options))),
      history_(std::make_shared<History>()) {
  if (const std::size_t at = text_.find('\0'); at != std::string::npos) {
    const auto line = 1 + std::ranges::count(std::string_view(text_).substr(0, at), '\n');
    throw ArgumentValueError(
        cat("The source has a NUL byte on line ", line, ", so it is not text. Save it as UTF-8."));
  }
}

Source Source::from_file(const fs::path& path, CompileOptions options) {
  Source source(detail::read_file(path, "source file"), std::move(options));
  source.path_ = fs::absolute(path);
  std::vector<fs::path>& folders = source.options_.include_dirs;
  folders.insert(folders.begin(), source.path_.parent_path());
  return source;
}

}  // namespace kernlet
