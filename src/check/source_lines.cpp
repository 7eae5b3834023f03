#include "check/source_lines.h"

#include <algorithm>

#include "base/text.h"
#include "compile/encoding.h"
#include "compile/host_code/declarations.h"
#include "compile/toolchain/gxx.h"
#include "jit/kernel_name.h"
#include "jit/recipe.h"
#include "os/process.h"

namespace kernlet::detail {
namespace {

bool is_library_header(std::string_view file) {
  return contains(file, "kernlet_include/") || contains(file, "<kernlet>") ||
         contains(file, "/include/c++/") || contains(file, "/site-packages/nvidia/") ||
         contains(file, "/include/cccl/");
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

std::vector<SourceLine> lines_of_site(const CheckedLibrary& library, unsigned site) {
  const TemporaryFolder folder;
  write_file(folder.path() / "kernel.so", library.binary());
  const std::string named(
      trim(run_process({find_gxx(), "-print-prog-name=addr2line"}, folder.path()).output));
  const std::optional<fs::path> program = is_file(named) ? named : find_program(named);
  if (!program) return {};
  // A site is where a call returns to, so the call is just before it.
  const ProcessResult result =
      run_process({*program, "--inlines", "--exe=kernel.so", hex(library.site_offset(site) - 1)},
                  folder.path());
  const Source& source = library.kernel().recipe()->source();
  std::vector<SourceLine> lines;
  for (const std::string_view line : split(result.output, '\n')) {
    const std::size_t colon = line.rfind(':');
    const fs::path file = line.substr(0, colon);
    const int number = colon == std::string_view::npos ? 0 : leading_int(line.substr(colon + 1));
    if (number == 0 || is_library_header(file.native())) continue;
    const bool is_source = file.filename() == fs::path(source.label()).filename();
    lines.push_back({is_source ? "" : file.string(), number});
  }
  return lines;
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
