#include "check/source_lines.h"

#include <cxxabi.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "compile/encoding.h"
#include "compile/host_code/declarations.h"
#include "jit/kernel_name.h"
#include "os/files.h"

namespace kernlet::detail {
namespace {

bool is_library_header(std::string_view file) {
  return contains(file, "kernlet_include/") || contains(file, "<kernlet>") ||
         contains(file, "/include/c++/") || contains(file, "/site-packages/nvidia/") ||
         contains(file, "/include/cccl/") || contains(file, "/targets/") ||
         file.starts_with("kernlet/");
}

/// The last identifier of each parameter, outside any brackets and before any default.
std::vector<std::string> names_in(const Declaration& function) {
  std::vector<std::string> names(1);
  int depth = 0;
  bool in_default = false;
  for (const std::string_view token : function.tokens.subspan(function.head.size())) {
    depth += static_cast<int>(contains("([{<", token)) - static_cast<int>(contains(")]}>", token));
    if (depth == 0) break;
    if (depth > 1) continue;
    in_default = token == "=" || (in_default && token != ",");
    if (token == ",") names.emplace_back();
    if (!in_default && is_identifier(token)) names.back() = token;
  }
  return names;
}

}  // namespace

std::string SourceLine::to_string() const {
  if (number == 0) return "an unknown line";
  return cat("line ", number, header.empty() ? "" : " of ", fs::path(header).filename().string());
}

void add_users_line(std::vector<SourceLine>& lines, const Source& source, const fs::path& file,
                    int number) {
  if (number == 0 || is_library_header(file.native())) return;
  const bool is_source = file.filename() == fs::path(source.label()).filename();
  lines.push_back({is_source ? "" : file.string(), number});
}

std::string variable_name(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> text(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      std::free);
  const std::string name = text ? text.get() : symbol;
  return name.substr(name.rfind(':') + 1);
}

std::vector<std::string> parameter_names(const CompiledKernel& kernel,
                                         const std::vector<SourceLine>& lines) {
  const std::string base = KernelName::parse(kernel.name()).base;
  const std::string name = base.substr(base.rfind(':') + 1);
  const bool is_in_header = !lines.empty() && !lines.back().header.empty();
  for (const std::string& text :
       {kernel.source(),
        is_in_header ? plain_text(try_read_file(lines.back().header).value_or("")) : ""}) {
    const std::vector<std::string_view> tokens = tokenize(text);
    for (const Declaration& one : split_declarations(tokens).value_or(std::vector<Declaration>{})) {
      if (one.body.empty() || one.names.front() != name || !one.head_has({"__global__"})) continue;
      std::vector<std::string> names = names_in(one);
      if (names.size() == kernel.signature().parameters.size()) return names;
    }
  }
  return {};
}

}  // namespace kernlet::detail
