#include "compile/discovery.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <ranges>

#include "base/files.h"
#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet {
namespace detail {
namespace {

#ifdef __aarch64__
constexpr const char* kTarget = "targets/sbsa-linux";
constexpr const char* kSystemLibraries = "lib/aarch64-linux-gnu";
#else
constexpr const char* kTarget = "targets/x86_64-linux";
constexpr const char* kSystemLibraries = "lib/x86_64-linux-gnu";
#endif

constexpr int kMajor = 13;
constexpr std::string_view kBuiltins = "libnvrtc-builtins.so.13.";

/// The folders under a root that can hold lib/ and include/: a wheel's, conda's, a toolkit's.
std::vector<fs::path> homes(const fs::path& root) {
  return {root / "nvidia/cu13", root / kTarget, root};
}

struct Library {
  fs::path nvrtc;
  fs::path builtins;
  int minor;
};

struct Headers {
  std::vector<fs::path> folders;
  int minor;
};

std::optional<Library> library_in(const fs::path& home) {
  for (const char* name : {"lib", "lib64", kSystemLibraries}) {
    const fs::path nvrtc = home / name / "libnvrtc.so.13";
    if (!is_file(nvrtc)) continue;
    // The companion's name tells the release without loading 100 MB of compiler.
    const std::vector<fs::path> builtins = list_folder(home / name, kBuiltins);
    if (builtins.empty()) continue;
    const std::string file = builtins.back().filename().string();
    return Library{nvrtc, builtins.back(), leading_int(file.substr(kBuiltins.size()))};
  }
  return std::nullopt;
}

/// NVIDIA's header wheels unpack into one folder and do not pin one another.
std::string wheel_mismatch(const fs::path& packages, int minor) {
  for (const std::string_view wheel : {"nvidia_cuda_crt-", "nvidia_cuda_cccl-"}) {
    for (const fs::path& record : list_folder(packages, wheel)) {
      const std::string release = record.stem().string().substr(wheel.size());
      int theirs = leading_int(release.substr(release.find('.') + 1));
      // From 13.3 on, CCCL's wheel counts its own releases under "13.3".
      if (contains(wheel, "cccl") && theirs >= 3 && minor >= 3) theirs = minor;
      if (leading_int(release) != kMajor || theirs != minor) {
        return cat("headers of CUDA 13.", minor, " mixed with ", wheel, release);
      }
    }
  }
  return {};
}

std::optional<Headers> headers_in(const fs::path& root, const fs::path& home,
                                  std::vector<std::string>& notes) {
  const fs::path include = home / "include";
  const std::optional<std::string> api = try_read_file(include / "cuda_runtime_api.h");
  constexpr std::string_view kDefine = "#define CUDART_VERSION";
  const std::size_t at = api ? api->find(kDefine) : std::string::npos;
  if (!api || at == std::string::npos) return std::nullopt;
  const int version = leading_int(std::string_view(*api).substr(at + kDefine.size(), 20));
  const int minor = version % 1000 / 10;

  std::string problem;
  if (version / 1000 != kMajor) {
    problem = cat("headers of CUDA ", version / 1000, '.', minor);
  } else if (!is_file(include / "crt/host_defines.h")) {
    problem = "headers without crt/";
  } else if (!is_file(include / "cccl/cuda/std/cstdint")) {
    problem = "headers without CCCL";
  } else {
    problem = wheel_mismatch(root, minor);
  }
  notes.push_back(
      cat(include.string(), ": ", problem.empty() ? cat("headers 13.", minor) : problem));
  if (!problem.empty()) return std::nullopt;
  return Headers{{include, include / "cccl"}, minor};
}

}  // namespace

std::vector<fs::path> toolchain_roots(std::vector<fs::path> added) {
  if (const std::string only = environment("KERNLET_CUDA_HOME"); !only.empty()) return {only};
  std::vector<fs::path> roots = std::move(added);
  for (const char* variable : {"VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH"}) {
    const fs::path prefix = environment(variable);
    if (prefix.empty()) continue;
    for (const fs::path& python : list_folder(prefix / "lib", "python3")) {
      roots.push_back(python / "site-packages");
    }
    roots.push_back(prefix);
  }
  if (const std::optional<fs::path> nvcc = find_program("nvcc")) {
    std::error_code ignored;
    roots.push_back(fs::weakly_canonical(*nvcc, ignored).parent_path().parent_path());
  }
  roots.emplace_back("/usr/local/cuda");
  const std::vector<fs::path> toolkits = list_folder("/usr/local", "cuda-13");
  roots.insert(roots.end(), toolkits.rbegin(), toolkits.rend());
  roots.insert(roots.end(), {"/opt/cuda", "/usr"});
  return roots;
}

Toolchain find_toolchain(std::span<const fs::path> roots) {
  std::vector<Library> libraries;
  std::vector<Headers> header_sets;
  std::vector<std::string> searched;
  std::vector<std::string> notes;
  for (const fs::path& root : roots) {
    if (std::ranges::find(searched, root.string()) != searched.end()) continue;
    searched.push_back(root.string());
    for (const fs::path& home : homes(root)) {
      if (auto library = library_in(home)) {
        notes.push_back(cat(library->nvrtc.string(), ": NVRTC 13.", library->minor));
        libraries.push_back(std::move(*library));
      }
      if (auto headers = headers_in(root, home, notes)) header_sets.push_back(std::move(*headers));
    }
  }
  for (const Library& library : libraries) {
    const auto match = std::ranges::find(header_sets, library.minor, &Headers::minor);
    if (match == header_sets.end()) continue;
    return {cat("13.", library.minor), library.nvrtc, library.builtins, match->folders};
  }
  throw SetupError(cat(
      libraries.empty() ? "NVRTC 13, the CUDA compiler, was not found."
                        : "NVRTC was found, but no complete CUDA headers of the same release.",
      "\nLooked under: ", join(searched, ", "), notes.empty() ? "" : "\nFound:\n  ",
      join(notes, "\n  "), "\nInstall one release with: pip install \"cuda-toolkit[nvrtc,cudart,",
      "crt,cccl]==13.", libraries.empty() ? "" : cat(libraries.front().minor, '.'), "*\""));
}

namespace {

std::mutex search_mutex;  // Guards both of the following.
std::vector<fs::path> added_roots;
const Toolchain* found = nullptr;

}  // namespace
}  // namespace detail

void add_toolchain_root(const std::filesystem::path& root) {
  const std::scoped_lock lock(detail::search_mutex);
  detail::added_roots.push_back(root);
}

const Toolchain& toolchain() {
  const std::scoped_lock lock(detail::search_mutex);
  // A failure is not kept, so installing the wheels mends a running notebook.
  if (!detail::found) {
    detail::found =
        new Toolchain(detail::find_toolchain(detail::toolchain_roots(detail::added_roots)));
  }
  return *detail::found;
}

}  // namespace kernlet
