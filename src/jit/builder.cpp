#include "jit/builder.h"

#include <utility>

#include "base/digest.h"
#include "base/exit_barrier.h"
#include "base/record.h"
#include "base/text.h"
#include "compile/flags.h"
#include "compile/toolchain/discovery.h"
#include "jit/compile_key.h"
#include "kernlet/base/error.h"
#include "kernlet/base/hooks.h"
#include "kernlet/base/place.h"
#include "os/progress.h"

namespace kernlet::detail {
namespace {

std::string encode(const Provenance& made, const CompileOutput& output) {
  RecordWriter all;
  all.text(made.compiler).texts(made.names).text(made.user_headers).text(made.installed_headers);
  all.number(output.succeeded).text(output.binary).text(output.log).text(output.resource_report);
  return all.texts(output.symbols).bytes();
}

std::optional<CompileOutput> look_up(const CacheFolder& folder, const CompileKey& key,
                                     const std::string& arch,
                                     const std::optional<Installation>& installation) {
  CompileOutput output;
  const auto take = [&](std::string_view payload) {
    RecordReader all(payload);
    const Provenance made{all.text(), all.texts(), all.text(), all.text()};
    output.succeeded = all.number() != 0;
    output.binary = all.text();
    output.log = all.text();
    output.resource_report = all.text();
    output.symbols = all.texts();
    return all.complete() && key.matches(made, installation);
  };
  const std::optional<std::string> group = key.group(arch);
  if (group && find_entry(folder, *group, take)) return output;
  return std::nullopt;
}

/// The targets whose code runs on the same GPU as `arch`'s, best first.
std::vector<std::string> compatible_archs(const std::string& arch) {
  std::vector<std::string> archs = {arch};
  const int number = arch.starts_with("sm_") ? leading_int(arch.substr(3)) : 0;
  for (int older = number; number > 0 && older >= number / 10 * 10; --older) {
    if (older >= 100) archs.push_back(cat("sm_", older, 'f'));
    archs.push_back(cat("sm_", older));
  }
  return archs;
}

Built without_compiler(const CacheFolder& folder, const CompileKey& key, const std::string& arch,
                       const std::string& what, const SetupError& missing) {
  for (const std::string& other : compatible_archs(arch)) {
    if (auto output = look_up(folder, key, other, std::nullopt)) return {std::move(*output), other};
  }
  const std::optional<std::string> group = key.group(arch);
  const char* cause = dynamic_cast<const MissingHeadersError*>(&missing)
                          ? ", and its headers are missing here. "
                          : ", and there is no compiler here. ";
  const std::string obstacle = group ? why_unreadable(folder, *group) : "";
  if (!obstacle.empty()) {
    throw SetupError(cat(what, " for ", arch, " cannot be taken from the cache at ",
                         folder.path().string(), cause, obstacle, '\n', missing.what()));
  }
  throw SetupError(
      cat(what, " for ", arch, " is not in the cache at ", folder.path().string(), cause,
          "Install what is missing, or build it ahead with compile(..., arch=\"", arch,
          "\") from the same source, file name, headers, options, kernel name, specialize() and "
          "argument types",
          arch == kHostArch ? ", on the same kind of processor" : "", ".\n", missing.what()));
}

/// Profilers and debuggers read a kernel's source from the file that its line tables name.
CompileRequest with_source_on_disk(CompileRequest request, const CacheFolder& folder) {
  const Source& source = request.source;
  if (request.arch != kHostArch && request.product != Product::PtxWithLines &&
      source.path().empty() && asks_for_line_tables(source.options()))
    request.copy_of_source = publish_source(folder, source.text());
  return request;
}

}  // namespace

Built Builder::build(const Compiler& compiler, const CompileRequest& given,
                     const std::string& what) {
  const ExitBarrier barrier;
  const CacheFolder folder;
  const CompileRequest request = with_source_on_disk(given, folder);
  const CompileKey key(compiler, request);
  const std::string& arch = request.arch;
  Installation installation;
  try {
    installation = compiler.installation();
  } catch (const SetupError& missing) {
    return without_compiler(folder, key, arch, what, missing);
  }

  std::optional<CompileOutput> stored;
  const auto is_stored = [&] {
    stored = look_up(folder, key, arch, installation);
    return stored.has_value();
  };
  const std::optional<std::string> group = key.group(arch);
  last_ = group.value_or("");
  std::unique_ptr<CompileLease> lease;
  if (is_stored() && stored) return {std::move(*stored), arch};
  const Progress progress(cat("compiling ", what, " for ", arch));
  // One who holds a lease never waits for another, so no two wait for each other.
  if (group && !lease_) lease = CompileLease::acquire(folder, *group, is_stored);
  if (stored) return {std::move(*stored), arch};

  CompileOutput output = compiler.run(request);
  count_compile();
  if (!request.copy_of_source.empty())
    output.log = replace_all(std::move(output.log), request.copy_of_source, request.source.label());
  if (folder.size_limit() == 0 || (!output.succeeded && !output.rejected))
    return {std::move(output), arch};
  if (!group) {
    warn_once("obscure " + key.obscure_include(),
              cat(what, " is not kept in the cache, which cannot tell what file \"#include ",
                  key.obscure_include(), "\" means. Choose the file with #if instead."));
  } else if (const std::optional<Provenance> made = key.provenance(installation, output)) {
    Answer answer{*group,
                  digest(made->compiler + made->user_headers + made->installed_headers),
                  {cat(what, " for ", arch), encode(*made, output)}};
    if (output.succeeded) {
      publish_entry(folder, answer.group, answer.member, answer.entry);
    } else {
      drop_last_answer();
      answers_.push_back(std::move(answer));
      if (lease) lease_ = std::move(lease);
    }
  }
  return {std::move(output), arch};
}

void Builder::keep_answers() {
  for (const Answer& answer : std::exchange(answers_, {}))
    publish_entry({}, answer.group, answer.member, answer.entry);
}

}  // namespace kernlet::detail
