#include "compile/toolchain/discovery.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <ranges>

#include "base/text.h"
#include "kernlet/base/error.h"
#include "os/driver_library.h"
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

constexpr int kOldestNvrtc = 12060;

/// The folders under a root that can hold lib/ and include/: a wheel's, conda's, a toolkit's. In
/// CUDA 12 each wheel has a folder of its own.
std::vector<fs::path> homes(const fs::path& root, const char* wheel_of_12) {
  return {root / "nvidia/cu13", root / "nvidia" / wheel_of_12, root / kTarget, root};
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

// Versions are as CUDART_VERSION gives them: 12080 is 12.8.
struct Library {
  fs::path nvrtc;
  fs::path builtins;
  int version;
};

struct Headers {
  std::vector<fs::path> folders;
  int version;
};

std::optional<Library> library_in(const fs::path& home, int major) {
  const std::string stem = cat("libnvrtc-builtins.so.", major, '.');
  for (const char* name : {"lib", "lib64", kSystemLibraries}) {
    const fs::path nvrtc = home / name / cat("libnvrtc.so.", major);
    if (!is_file(nvrtc)) continue;
    // The companion's name tells the release without loading 100 MB of compiler.
    const std::vector<fs::path> builtins = list_folder(home / name, stem);
    if (builtins.empty()) continue;
    const int minor = leading_int(builtins.back().filename().string().substr(stem.size()));
    return Library{nvrtc, builtins.back(), 1000 * major + 10 * minor};
  }
  return std::nullopt;
}

/// CUDA 13's header wheels unpack into one folder and do not pin one another.
std::string wheel_mismatch(const fs::path& packages, int version,
                           std::initializer_list<std::string_view> wheels) {
  const int minor = version % 1000 / 10;
  for (const std::string_view wheel : wheels) {
    for (const fs::path& record : list_folder(packages, wheel)) {
      const std::string release = record.stem().string().substr(wheel.size());
      int theirs = leading_int(release.substr(release.find('.') + 1));
      // From 13.3 on, CCCL's wheel counts its own releases under "13.3".
      if (contains(wheel, "cccl") && theirs >= 3 && minor >= 3) theirs = minor;
      if (leading_int(release) != version / 1000 || theirs != minor)
        return cat("headers of CUDA ", cuda_release(version), " mixed with ", wheel, release);
    }
  }
  return {};
}

std::optional<Headers> headers_in(std::span<const fs::path> roots, const fs::path& root,
                                  const fs::path& home, std::vector<std::string>& notes) {
  const fs::path include = home / "include";
  const std::optional<std::string> api = try_read_file(include / "cuda_runtime_api.h");
  const int version = api ? macro_number(*api, "CUDART_VERSION") : 0;
  if (version == 0) return std::nullopt;
  Headers headers{{include}, version};
  const bool is_13 = version / 1000 == 13;
  if (is_13) headers.folders.push_back(include / "cccl");
  // Those of any CUDA 12 release work with another's, which matters since torch pins only some.
  for (const char* wheel : {"cuda_nvcc", "cuda_cccl", "curand"}) {
    const auto folder = [&](const fs::path& any) { return any / "nvidia" / wheel / "include"; };
    const auto has_it = [&](const fs::path& any) { return !list_folder(folder(any)).empty(); };
    const auto holder =
        home.filename() == "cuda_runtime" ? std::ranges::find_if(roots, has_it) : roots.end();
    if (holder != roots.end()) headers.folders.push_back(folder(*holder));
  }
  const auto lacks = [&](const char* name) {
    return std::ranges::none_of(headers.folders,
                                [&](const fs::path& f) { return is_file(f / name); });
  };

  std::string problem;
  if (!is_13 && version / 1000 != 12) {
    problem = cat("headers of CUDA ", cuda_release(version));
  } else if (lacks("crt/host_defines.h")) {
    problem = "headers without crt/";
  } else if (lacks("cuda/std/cstdint")) {
    problem = "headers without CCCL";
  } else if (is_13) {
    problem = wheel_mismatch(root, version, {"nvidia_cuda_crt-", "nvidia_cuda_cccl-"});
  }
  notes.push_back(
      cat(include.string(), ": ", problem.empty() ? "headers " + cuda_release(version) : problem));
  if (!problem.empty()) return std::nullopt;
  return headers;
}

/// CUDA 13 comes before 12, unless the driver cannot run its code. The driver is opened only if
/// there is such a choice. It gives null if there is nothing to choose, and else says why.
template <class Tools>
std::pair<const Tools*, std::string> choose(const std::vector<Tools>& found) {
  const auto first_of = [&](int major) {
    const auto is_it = [&](const Tools& tools) { return leading_int(tools.version) == major; };
    const auto match = std::ranges::find_if(found, is_it);
    return match == found.end() ? nullptr : &*match;
  };
  if (const std::string wanted = environment("KERNLET_CUDA_VERSION"); !wanted.empty()) {
    if (wanted != "12" && wanted != "13")
      throw SetupError(cat("KERNLET_CUDA_VERSION is '", wanted, "'. Set it to 12 or 13."));
    return {first_of(leading_int(wanted)), cat("KERNLET_CUDA_VERSION is ", wanted)};
  }
  if (!first_of(12)) return {first_of(13), "no complete CUDA 12 was found"};
  if (!first_of(13)) return {first_of(12), "no complete CUDA 13 was found"};
  const int driver = driver_cuda_version(open_driver_library());
  if (driver == 0) return {first_of(13), "it is the latest, and there is no driver to suit"};
  return {first_of(driver < 13000 ? 12 : 13),
          cat("the driver supports CUDA up to ", cuda_release(driver))};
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
  const std::vector<fs::path> toolkits = list_folder("/usr/local", "cuda-1");
  roots.insert(roots.end(), toolkits.rbegin(), toolkits.rend());
  roots.insert(roots.end(), {"/opt/cuda", "/usr"});
  return roots;
}

Toolchain find_toolchain(std::span<const fs::path> roots) {
  std::vector<Library> libraries;
  std::vector<Headers> header_sets;
  const std::vector<std::string> searched = distinct(roots);
  std::vector<std::string> notes;
  for (const fs::path root : searched) {
    for (const fs::path& home : homes(root, "cuda_nvrtc")) {
      for (const int major : {13, 12}) {
        const std::optional<Library> library = library_in(home, major);
        if (!library) continue;
        notes.push_back(cat(library->nvrtc.string(), ": NVRTC ", cuda_release(library->version)));
        if (library->version >= kOldestNvrtc) libraries.push_back(*library);
      }
    }
    for (const fs::path& home : homes(root, "cuda_runtime")) {
      if (auto headers = headers_in(roots, root, home, notes)) header_sets.push_back(*headers);
    }
  }
  std::vector<Toolchain> complete;
  for (const Library& library : libraries) {
    const auto match = std::ranges::find(header_sets, library.version, &Headers::version);
    if (match == header_sets.end()) continue;
    complete.push_back(
        {cuda_release(library.version), library.nvrtc, library.builtins, match->folders});
  }
  if (auto [chosen, reason] = choose(complete); chosen) {
    Toolchain tools = *chosen;
    tools.reason = std::move(reason);
    return tools;
  }
  const std::string wanted = environment("KERNLET_CUDA_VERSION");
  const bool has_library = !libraries.empty() && complete.empty();
  throw SetupError(
      cat(has_library ? "NVRTC was found, but no complete CUDA headers of the same release."
                      : cat("NVRTC ", wanted.empty() ? "12.6 or later" : wanted,
                            ", the CUDA compiler, was not found."),
          "\nLooked under: ", join(searched, ", "), notes.empty() ? "" : "\nFound:\n  ",
          join(notes, "\n  "), "\nInstall one release with: ",
          nvrtc_install_command(has_library      ? cuda_release(libraries.front().version)
                                : wanted.empty() ? "13"
                                                 : wanted)));
}

Nvcc find_nvcc(std::span<const fs::path> roots) {
  std::vector<std::string> notes;
  std::vector<Nvcc> complete;
  std::string release;
  for (const fs::path& root : roots) {
    std::optional<Headers> headers;
    for (const fs::path& home : {root / "nvidia/cu13", root / kTarget, root}) {
      if (!headers) headers = headers_in(roots, root, home, notes);
    }
    if (!headers) continue;
    const std::string version = cuda_release(headers->version);
    if (release.empty() && headers->version >= 13000) release = version;
    for (const fs::path& home : {root / "nvidia/cu13", root}) {
      const Nvcc nvcc{version, home / "bin/nvcc", home / "nvvm/bin/cicc", home / "bin/ptxas",
                      headers->folders};
      if (!is_file(nvcc.program)) continue;
      const std::string problem =
          is_file(nvcc.cicc) && is_file(nvcc.ptxas)
              ? wheel_mismatch(root, headers->version, {"nvidia_cuda_nvcc-", "nvidia_nvvm-"})
              : "cicc or ptxas is missing";
      if (problem.empty()) complete.push_back(nvcc);
      notes.push_back(cat(nvcc.program.string(), ": ", problem.empty() ? version : problem));
    }
  }
  if (const Nvcc* chosen = choose(complete).first) return *chosen;
  const Toolchain* tools = toolchain_if_any();
  const bool is_12 = tools && tools->version.starts_with("12");
  throw SetupError(
      cat("nvcc ", is_12 ? "12" : "13",
          " was not found, with headers of its own release.\nLooked under: ",
          join(distinct(roots), ", "), notes.empty() ? "" : "\nFound:\n  ",
          join(distinct<std::string>(notes), "\n  "), "\nInstall it with: ",
          is_12 ? cat("conda install -c conda-forge cuda-nvcc=", tools->version,
                      ", or set CUDA_HOME to a CUDA toolkit. No wheel has CUDA 12's nvcc.")
                : cat("pip install \"kernlet[cutlass]\" \"cuda-toolkit==",
                      release.empty() ? "13" : release, ".*\"")));
}

std::vector<fs::path> library_include_dirs(std::span<const fs::path> roots, const Nvcc& nvcc) {
  std::vector<fs::path> folders;
  for (const fs::path root : distinct(roots)) {
    for (const fs::path& wheel : list_folder(root / "nvidia")) {
      // The compiler's own headers are in its installation, and another release's must stay out.
      const std::string name = wheel.filename();
      const bool is_shared = name == "cudnn" || name == "nccl";
      const bool is_of_12 = name != "cu13" && !name.starts_with("cuda_");
      if ((is_shared || (is_of_12 && nvcc.version.starts_with("12"))) &&
          !list_folder(wheel / "include").empty())
        folders.push_back(wheel / "include");
    }
  }
  return folders;
}

std::string nvrtc_install_command(const std::string& release) {
  return cat("pip install \"cuda-toolkit[nvrtc,cudart,", release.starts_with("12") ? "nvcc" : "crt",
             ",cccl]==", release, ".*\"");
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

const Toolchain* toolchain_if_any() {
  try {
    return &toolchain();
  } catch (const SetupError&) {
    return nullptr;
  }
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
