#include "jit/compile_key.h"

#include "base/digest.h"
#include "base/record.h"
#include "base/text.h"
#include "compile/flags.h"

namespace kernlet::detail {
namespace {

std::vector<fs::path> joined(std::vector<fs::path> first, const std::vector<fs::path>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::vector<fs::path> folders_of(const Installation& installation) {
  return joined(installation.include_dirs, installation.system_dirs);
}

/// Adds a name that finds the file again after its folder has moved. Its last few parts are added
/// too: they are how it may have been included, so a new file of that name could shadow it.
void add_names_of(const fs::path& file, const std::vector<fs::path>& folders,
                  std::set<std::string>& names) {
  std::string name = file;
  for (const fs::path& folder : folders) {
    const std::string prefix = folder / "";
    if (!name.starts_with(prefix)) continue;
    name.erase(0, prefix.size());
    break;
  }
  names.insert(name);
  std::size_t slash = name.size();
  for (int parts = 0; parts < 3 && slash > 0; ++parts) {
    slash = name.rfind('/', slash - 1);
    if (slash == std::string::npos) break;
    if (!contains(name.substr(slash), "/../")) names.insert(name.substr(slash + 1));
  }
}

}  // namespace

CompileKey::CompileKey(const Compiler& compiler, const CompileRequest& request)
    : request_(request),
      builtin_(compiler.headers(request.source)),
      scan_(scan_headers(request, builtin_, user_folders())) {
  const Source& source = request.source;
  std::vector<std::string> options = source.options().options;
  for (std::string& option : options) {
    if (option.starts_with(cat(kPreInclude, '/')))
      option = cat(kPreInclude, '/', fs::path(option).filename().native());
  }
  RecordWriter all;
  all.text(compiler.recipe()).pairs(builtin_);
  all.text(source.text()).text(source.path().filename().native());
  all.texts(options).pairs(source.options().defines);
  all.number(user_folders().size()).text(scan_.digest);
  all.texts(request.includes).text(request.appendix).texts(request.kernels);
  all.texts(request.variables).number(request.keeps_variables);
  all.number(static_cast<int>(request.product));
  digest_ = digest(all.bytes());
}

std::optional<std::string> CompileKey::group(const std::string& arch) const {
  if (!scan_.obscure.empty()) return std::nullopt;
  return digest(digest_ + arch);
}

std::optional<Provenance> CompileKey::provenance(const Installation& installation,
                                                 const CompileOutput& output) const {
  const std::vector<fs::path> searched = joined(user_folders(), installation.include_dirs);
  const HeaderScan whole = scan_headers(request_, builtin_, searched);
  std::set<std::string> names = whole.names;
  std::set<fs::path> scanned;
  for (const HeaderScan::File& file : whole.files) scanned.insert(file.path);
  const std::vector<fs::path> folders = joined(searched, installation.system_dirs);
  for (const fs::path& file : output.headers_read) {
    if (!scanned.contains(file)) add_names_of(file, folders, names);
  }
  // The group has those, and not by their paths.
  std::erase_if(names, [&](const std::string& name) {
    return name.starts_with('/') && scan_.names.contains(name);
  });

  const std::vector<std::string> list(names.begin(), names.end());
  Provenance made{installation.identity, list, digest_of_names(list, user_folders(), false),
                  digest_of_names(list, folders_of(installation), true)};
  if (scan_headers(request_, builtin_, user_folders()).digest != scan_.digest) return std::nullopt;
  return made;
}

bool CompileKey::matches(const Provenance& made,
                         const std::optional<Installation>& installation) const {
  if (installation && made.compiler != installation->identity) return false;
  return made.user_headers == digest_of_names(made.names, user_folders(), false) &&
         (!installation ||
          made.installed_headers == digest_of_names(made.names, folders_of(*installation), true));
}

}  // namespace kernlet::detail
