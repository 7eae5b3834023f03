#include "compile/diagnostics.h"

#include <algorithm>

#include "base/text.h"
#include "compile/gpu_only.h"
#include "kernlet/base/error.h"
#include "kernlet/base/place.h"

namespace kernlet::detail {
namespace {

bool is_ours(std::string_view line) {
  return line.starts_with("<kernlet>") || line.starts_with("__nv_name_map") ||
         contains(line.substr(0, line.find(' ')), "kernlet/detail/");
}

/// A diagnostic is a line at the margin and the indented lines under it.
std::string without_our_code(std::string_view log) {
  std::string kept;
  bool ours = false;
  for (const std::string_view line : split(log, '\n')) {
    if (!line.empty() && line[0] != ' ') {
      ours = is_ours(line) || line.starts_with("Remark:") || contains(line, "detected in the");
    }
    if (!ours) kept.append(line) += '\n';
  }
  return std::string(trim(kept));
}

/// The names that follow __global__, as a hint only: macros can hide others.
std::vector<std::string_view> apparent_kernels(std::string_view text) {
  std::vector<std::string_view> names;
  for (std::size_t at = text.find("__global__"); at != std::string_view::npos;
       at = text.find("__global__", at + 1)) {
    for (std::size_t open = text.find('(', at); open != std::string_view::npos;
         open = text.find('(', open + 1)) {
      const std::string_view before = trim(text.substr(at, open - at));
      const auto length =
          std::find_if_not(before.rbegin(), before.rend(), is_identifier_char) - before.rbegin();
      const std::string_view name = before.substr(before.size() - length);
      if (name.starts_with("__")) continue;  // __launch_bounds__ and its kin
      if (!name.empty() && std::ranges::find(names, name) == names.end()) names.push_back(name);
      break;
    }
  }
  return names;
}

bool is_old_standard(std::string_view option) {
  return option.ends_with("c++03") || option.ends_with("c++11") || option.ends_with("c++14");
}

/// For a source that is right in itself.
std::string name_fault(const Source& source, std::string_view name, std::string_view log) {
  if (contains(log, "non-__global__")) {
    return cat('\'', name, "' is not a kernel. Declare it __global__.");
  }
  constexpr std::string_view kUnknown = "identifier \"";
  const std::string_view first = log.substr(0, log.find('\n'));
  if (const std::size_t at = first.find(kUnknown); at != std::string_view::npos) {
    const std::string_view word = split(first.substr(at + kUnknown.size()), '"').front();
    if (contains(name.substr(std::min(name.find_first_of("<("), name.size())), word)) {
      return cat("The source does not declare '", word,
                 "'. Check the spelling, or include its header.");
    }
  }
  if (contains(log, "is undefined") || contains(log, "has not been declared") ||
      contains(log, "global scope has no") || contains(log, "has no member") ||
      contains(log, "must be a class or namespace name")) {
    const std::vector<std::string_view> names = apparent_kernels(source.text());
    return cat("The source has no kernel '", name, "'. Check the spelling and the namespace",
               names.empty() ? "; nothing in it is declared __global__"
                             : cat("; it declares ", join(names, ", "),
                                   contains(source.text(), "namespace")
                                       ? ", which may need a prefix such as ns::"
                                       : ""),
               ".\n\n", log.substr(0, log.find("\n\n")));
  }
  if (only_name_is_ambiguous(log) || contains(log, "no instance of")) {
    return cat(
        "'", name, "' does not pick one kernel. Give a template all its arguments, as in ",
        "\"sum<float, 256>\", and an overload its parameters, as in \"scale(float*, int)\".\n\n",
        log.substr(0, log.find("\n\n")));
  }
  return cat("Either '", name, "' does not name one kernel, or a brace or #if is left open.\n\n",
             log);
}

}  // namespace

bool only_name_is_ambiguous(std::string_view log) {
  return !contains(without_our_code(log), "error") &&
         (contains(log, "cannot determine which instance") ||
          contains(log, "cannot resolve address of overloaded"));
}

void throw_compile_error(const Source& source, std::string_view name, std::string_view arch,
                         const std::string& log) {
  std::string body = without_our_code(log);
  const std::string feature = arch == kHostArch ? gpu_only_feature(body) : "";
  if (std::ranges::any_of(source.options().options, is_old_standard)) {
    body =
        cat("Reading a kernel's signature needs C++17 or later. Drop the -std option.\n\n", body);
  } else if (!feature.empty()) {
    body = cat("It uses ", feature,
               ", which needs a GPU. Pass GPU arrays, or give it another path under #ifdef "
               "KERNLET_CPU.\n\n",
               body);
  } else if (contains(body, "cupy/complex.cuh")) {
    body += "\n\nIn its place include <cuda/std/complex>, and write cuda::std::complex<T>.";
  } else if (contains(source.text(), "kernlet::View") && !contains(source.text(), "view.cuh") &&
             contains(body, "kernlet::View")) {
    body += "\n\nIf kernlet::View is not known, add #include <kernlet/view.cuh>.";
  } else if (contains(body, "was not declared")) {
    body +=
        "\n\nIf CUDA provides that name, it needs a GPU: the CPU has only the common functions.";
  } else if (contains(body, "No such file")) {
    body += "\n\nAdd the header's folder to include_dirs.";
  } else if (!contains(body, "error") && !contains(body, "fatal") && contains(log, "error")) {
    body = name_fault(source, name, log);
  } else if (contains(body, "cannot open source file")) {
    body +=
        "\n\nAdd the header's folder to include_dirs. Headers of host code, such as <vector> "
        "and <iostream>, need compiler=\"nvcc\".";
  }
  throw CompileError(
      cat(name, " did not compile for ", arch == kHostArch ? "the CPU" : arch, ".\n", body), log,
      source.text());
}

}  // namespace kernlet::detail
