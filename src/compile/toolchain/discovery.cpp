#include "compile/toolchain/discovery.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <ranges>

#include "base/text.h"
#include "kernlet/base/error.h"
#include "os/files.h"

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

/// 0 if the header does not define it.
int macro_number(std::string_view header, std::string_view name) {
  const std::string define = cat("#define ", name);
  const std::size_t at = header.find(define);
  return at == std::string_view::npos ? 0 : leading_int(header.substr(at + define.size(), 20));
}

template <class T>
std::vector<std::string> distinct(std::span<const T> items) {
  std::vector<std::string> texts;
  for (const T& item : items) {
    const std::string& text = item;
    if (std::ranges::find(texts, text) == texts.end()) texts.push_back(text);
  }
  return texts;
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
std::string wheel_mismatch(const fs::path& packages, int minor,
                           std::initializer_list<std::string_view> wheels) {
  for (const std::string_view wheel : wheels) {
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
  const int version = api ? macro_number(*api, "CUDART_VERSION") : 0;
  if (version == 0) return std::nullopt;
  const int minor = version % 1000 / 10;

  std::string problem;
  if (version / 1000 != kMajor) {
    problem = cat("headers of CUDA ", version / 1000, '.', minor);
  } else if (!is_file(include / "crt/host_defines.h")) {
    problem = "headers without crt/";
  } else if (!is_file(include / "cccl/cuda/std/cstdint")) {
    problem = "headers without CCCL";
  } else {
    problem = wheel_mismatch(root, minor, {"nvidia_cuda_crt-", "nvidia_cuda_cccl-"});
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

Nvcc find_nvcc(std::span<const fs::path> roots) {
  std::vector<std::string> notes;
  std::string release = "13.";
  for (const fs::path& root : roots) {
    std::optional<Headers> headers;
    for (const fs::path& home : homes(root)) {
      if (!headers) headers = headers_in(root, home, notes);
    }
    if (!headers) continue;
    if (release == "13.") release += cat(headers->minor, '.');
    for (const fs::path& home : {root / "nvidia/cu13", root}) {
      const Nvcc nvcc{home / "bin/nvcc", home / "nvvm/bin/cicc", home / "bin/ptxas",
                      headers->folders};
      if (!is_file(nvcc.program)) continue;
      const std::string problem =
          is_file(nvcc.cicc) && is_file(nvcc.ptxas)
              ? wheel_mismatch(root, headers->minor, {"nvidia_cuda_nvcc-", "nvidia_nvvm-"})
              : "cicc or ptxas is missing";
      if (problem.empty()) return nvcc;
      notes.push_back(cat(nvcc.program.string(), ": ", problem));
    }
  }
  throw SetupError(
      cat("nvcc 13 was not found, with headers of its own release.\nLooked under: ",
          join(distinct(roots), ", "), notes.empty() ? "" : "\nFound:\n  ",
          join(distinct<std::string>(notes), "\n  "),
          "\nInstall it with: pip install \"kernlet[cutlass]\" \"cuda-toolkit==", release, "*\""));
}

fs::path find_cutlass(std::span<const fs::path> roots) {
  const fs::path chosen = environment("CUTLASS_PATH");
  if (!chosen.empty()) roots = {&chosen, 1};
  std::string note;
  for (const fs::path& root : roots) {
    for (const fs::path& folder :
         {root / "cutlass_library/source/include", root / "include", root}) {
      const std::optional<std::string> text = try_read_file(folder / "cutlass/version.h");
      if (!text) continue;
      const int major = macro_number(*text, "CUTLASS_MAJOR");
      const int minor = macro_number(*text, "CUTLASS_MINOR");
      if (major == 4 && minor >= 2) return fs::absolute(folder);
      note += cat("\nFound: ", folder.string(), ", of CUTLASS ", major, '.', minor);
    }
  }
  throw MissingHeadersError(
      cat("The headers of CUTLASS 4.2 or a later 4.x were not found.\nLooked under",
          chosen.empty() ? ": " : " CUTLASS_PATH: ", join(distinct(roots), ", "), note,
          "\nInstall them with pip install \"kernlet[cutlass]\" or conda install cutlass, "
          "or set CUTLASS_PATH to a checkout."));
}

namespace {

std::mutex search_mutex;  // Guards both of the following.
std::vector<fs::path> added_roots;
const Toolchain* found = nullptr;

}  // namespace

std::vector<fs::path> current_roots() {
  const std::scoped_lock lock(search_mutex);
  return toolchain_roots(added_roots);
}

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
