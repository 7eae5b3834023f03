#include "compile/source_pack.h"

#include <algorithm>

#include "base/text.h"
#include "compile/file_digest.h"
#include "compile/flags.h"
#include "compile/header_scan.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

constexpr std::size_t kMostCarriedBytes = 4 << 20;

/// The source's own includes only: those of kernlet's headers change between releases.
std::vector<HeaderScan::File> users_headers(const Source& source) {
  return scan_headers({.source = source, .arch = ""}, {}, source.options().include_dirs).files;
}

/// Stored formats depend on this staying as it is.
std::vector<std::string> fingerprints(const std::vector<HeaderScan::File>& files) {
  std::vector<std::string> all;
  all.reserve(files.size());
  for (const auto& [folder, path] : files)
    all.push_back(cat(folder, '/', path.filename().native(), '/', file_digest(path).value_or("")));
  std::ranges::sort(all);
  all.erase(std::ranges::unique(all).begin(), all.end());
  return all;
}

}  // namespace

void SourcePack::write(const Source& source, RecordWriter& bytes) {
  const CompileOptions& given = source.options();
  const std::vector<HeaderScan::File> files = users_headers(source);
  std::vector<HeaderTexts> by_folder(given.include_dirs.size() + 1);
  for (const auto& [folder, path] : files) by_folder[folder][path] = read_file(path, "header");

  HeaderTexts carried;
  std::vector<std::string> libraries;
  for (std::size_t i = 0; i < by_folder.size(); ++i) {
    std::size_t size = 0;
    for (const auto& [path, text] : by_folder[i]) size += text.size();
    if (size > kMostCarriedBytes && i < given.include_dirs.size()) {
      libraries.push_back(given.include_dirs[i]);
    } else {
      carried.merge(by_folder[i]);
    }
  }
  const std::vector<std::string> folders(given.include_dirs.begin(), given.include_dirs.end());
  bytes.text(source.text()).text(source.path().native()).texts(given.options).texts(folders);
  bytes.pairs(given.defines).text(given.compiler);
  bytes.texts(fingerprints(files)).texts(libraries).pairs(carried);
}

Source SourcePack::read(RecordReader& bytes) {
  const std::string text = bytes.text();
  const fs::path path = bytes.text();
  CompileOptions given{.options = bytes.texts()};
  for (const std::string& folder : bytes.texts()) given.include_dirs.emplace_back(folder);
  given.defines = bytes.pairs<decltype(given.defines)>();
  given.compiler = bytes.text();
  const std::vector<std::string> expected = bytes.texts();
  const std::vector<std::string> libraries = bytes.texts();
  const auto carried = bytes.pairs<HeaderTexts>();

  Source source(text, std::move(given));
  source.path_ = path;
  // Otherwise even equal files are copied: they might be gone by the first call.
  const bool stays = carried.empty() || !can_make_temporary_folders();
  if (stays && fingerprints(users_headers(source)) == expected) return source;

  // The copies stand as the originals did, so that an include through ".." finds its file.
  const auto copies = std::make_shared<const TemporaryFolder>();
  const auto copy_of = [&](const fs::path& original) {
    return copies->path() / original.relative_path();
  };
  for (const auto& [original, contents] : carried) {
    if (copy_of(original).lexically_normal().native().starts_with((copies->path() / "").native()))
      write_file(copy_of(original), contents);
  }
  const auto is_library = [&](const fs::path& folder) {
    return std::ranges::find(libraries, folder.native()) != libraries.end();
  };
  for (fs::path& folder : source.options_.include_dirs) {
    if (!is_library(folder)) folder = copy_of(folder);
  }
  for (std::string& option : source.options_.options) {
    if (option.starts_with(cat(kPreInclude, '/')))
      option = cat(kPreInclude, copy_of(option.substr(kPreInclude.size())).native());
  }
  if (!path.empty() && !is_library(path.parent_path())) {
    source.path_ = copy_of(path);
    write_file(source.path_, text);
  }
  source.carried_ = copies;
  const std::vector<std::string> found = fingerprints(users_headers(source));
  if (std::ranges::includes(found, expected)) return source;
  throw SetupError(
      cat("The kernel's headers are missing on this machine, or differ. Install the "
          "same ones as where it was saved, ",
          libraries.empty() ? "at the absolute paths that it includes"
                            : "in " + join(libraries, " and "),
          '.'));
}

}  // namespace kernlet::detail
