#include "compile/includes/source_pack.h"

#include <unistd.h>

#include <algorithm>

#include "base/digest.h"
#include "base/text.h"
#include "compile/flags.h"
#include "compile/includes/file_digest.h"
#include "compile/includes/header_scan.h"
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

void write_once(const fs::path& path, std::string_view bytes) {
  if (try_read_file(path) != bytes) write_file(path, bytes);
}

}  // namespace

Source SourcePack::unused(Source source) {
  source.history_ = std::make_shared<Source::History>();
  return source;
}

Source SourcePack::with_text(Source source, std::string text) {
  source.text_ = std::move(text);
  return source;
}

void SourcePack::note_use(const Source& source) {
  const std::vector<std::string> now = fingerprints(users_headers(source));
  const std::scoped_lock lock(source.history_->mutex);
  if (!source.history_->headers) source.history_->headers = now;
}

void SourcePack::require_unchanged(const Source& source) {
  const std::vector<std::string> now = fingerprints(users_headers(source));
  const std::scoped_lock lock(source.history_->mutex);
  if (source.history_->headers.value_or(now) == now) return;
  throw ArgumentValueError(cat("A header of ", source.label(),
                               " has changed since it was first compiled, so its parts would not "
                               "agree. Make a new Kernel or Module, or restore the header."));
}

void SourcePack::write(const Source& source, RecordWriter& bytes) {
  const CompileOptions& given = source.options();
  const std::vector<HeaderScan::File> files = users_headers(source);
  std::vector<HeaderTexts> by_folder(given.include_dirs.size() + 1);
  // kernlet's own headers reach the user's too, as <cstdint> does a private copy of CCCL.
  for (const Compiler* compiler : {&nvrtc_compiler(), &host_compiler()}) {
    const HeaderScan scan =
        scan_headers({.source = source, .arch = ""}, compiler->headers(source), given.include_dirs);
    if (!scan.obscure.empty()) {
      throw ArgumentValueError(
          cat("The kernel cannot be saved with its headers: the file that \"#include ",
              scan.obscure, "\" means cannot be told. Choose it with #if instead."));
    }
    for (const auto& [folder, path] : scan.files)
      by_folder[folder][path] = read_file(path, "header");
  }
  require_unchanged(source);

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
  // They last until the process ends, for the sake of forked children.
  static std::mutex mutex;  // Guards folders, and the files in them.
  static std::map<std::string, TemporaryFolder> folders;
  const std::scoped_lock lock(mutex);
  const TemporaryFolder* copies =
      &folders[digest(RecordWriter().number(getpid()).pairs(carried).text(text).bytes())];
  const auto copy_of = [&](const fs::path& original) {
    return copies->path() / original.relative_path();
  };
  for (const auto& [original, contents] : carried) {
    if (copy_of(original).lexically_normal().native().starts_with((copies->path() / "").native()))
      write_once(copy_of(original), contents);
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
    write_once(source.path_, text);
  }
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
