// Compiles CUDA C++ for the CPU, with g++ and the headers in device/kernlet/host.
#include <fstream>

#include "base/text.h"
#include "compile/compiler.h"
#include "compile/includes/embedded_headers.h"
#include "compile/signature/demangle.h"
#include "compile/toolchain/gxx.h"
#include "os/elf_image.h"
#include "os/files.h"
#include "os/process.h"

namespace kernlet::detail {
namespace {

constexpr std::string_view kHalves = "#include <kernlet/host/halves.h>\n";
constexpr std::string_view kGroups = "#include <kernlet/host/groups.h>\n";

constexpr EmbeddedHeader kCudaHeaders[] = {
    {"cuda_fp16.h", kHalves},
    {"cuda_bf16.h", kHalves},
    {"cuda_fp8.h", kHalves},
    {"cooperative_groups.h", kGroups},
    {"cooperative_groups/reduce.h", kGroups},
    {"cooperative_groups/scan.h", kGroups},
    {"math_constants.h", "#include <kernlet/host/constants.h>\n"},
    {"cuda.h", ""},
    {"cuda_runtime.h", ""},
    {"cuda_runtime_api.h", ""},
    {"device_launch_parameters.h", ""},
    {"vector_types.h", ""},
    {"vector_functions.h", ""},
};

constexpr std::string_view kStandardHeaders[] = {
    "algorithm", "array",    "bit",     "cassert",     "cfloat",     "climits", "cmath",
    "complex",   "concepts", "cstddef", "cstdint",     "functional", "limits",  "numbers",
    "optional",  "span",     "tuple",   "type_traits", "utility"};

// CUDA code puns types and lets integers wrap, and GPUs fuse multiplies with adds.
constexpr std::string_view kFlags =
    "-c kernel.cpp -o kernel.o -MD -MF kernel.d -std=c++20 -O2 -march=native -fPIC "
    "-fvisibility=hidden -fno-gnu-unique -fno-strict-aliasing -fwrapv -ffp-contract=fast "
    "-fno-math-errno -fno-extern-tls-init -fsigned-char -fsanitize=return "
    "-fstack-clash-protection -Wno-attributes -Wno-narrowing -Wno-psabi -Wno-volatile "
    "-fmax-errors=10 -fdiagnostics-color=never -Iinclude -include kernlet/host/cuda.h";

HeaderTexts host_headers() {
  HeaderTexts headers;
  for (const auto& [name, text] : embedded_headers()) {
    if (!name.starts_with("kernlet/nvrtc/")) headers.emplace(name, text);
  }
  for (const auto& [name, text] : kCudaHeaders) headers.emplace(name, text);
  for (const std::string_view name : kStandardHeaders) {
    headers.emplace(cat("cuda/std/", name),
                    cat("#include <", name, ">\nnamespace cuda::std { using namespace ::std; }\n"));
  }
  return headers;
}

/// What -march=native means here.
std::string processor_features() {
  std::ifstream information("/proc/cpuinfo");
  std::string line;
  while (std::getline(information, line)) {
    if (line.starts_with("flags") || line.starts_with("Features")) break;
  }
  return line;
}

/// Of NVRTC's options, only those that change what the source means apply here.
void add_options(const std::vector<std::string>& options, std::vector<std::string>& flags) {
  for (std::size_t i = 0; i < options.size(); ++i) {
    const std::string& option = options[i];
    const std::string flag = option.substr(0, option.find_first_of("= "));
    const bool has_value = flag.size() < option.size();
    const auto value = [&] {
      return has_value || i + 1 == options.size()
                 ? option.substr(std::min(flag.size() + 1, option.size()))
                 : options[++i];
    };
    if (flag == "-std" || flag == "--std") {
      flags.push_back("-std=" + value());
    } else if (flag == "-U" || flag == "--undefine-macro") {
      flags.push_back("-U" + value());
    } else if (flag == "--pre-include") {
      flags.insert(flags.end(), {"-include", value()});
    } else if ((flag == "-fmad" || flag == "--fmad") && value() == "false") {
      flags.emplace_back("-ffp-contract=off");
    } else if (option.starts_with("-D") || option.starts_with("-U")) {
      flags.push_back(option);
    }
  }
}

std::vector<std::string> compile_command(const std::string& compiler,
                                         const CompileRequest& request) {
  std::vector<std::string> flags = split_words(kFlags);
  flags.insert(flags.begin(), compiler);
  // Other kernels of the source are then left out, with whatever they need a GPU for.
  if (!request.keeps_variables) flags.emplace_back("-fwhole-program");
  const CompileOptions& given = request.source.options();
  for (const std::string& header : request.includes)
    flags.insert(flags.end(), {"-include", header});
  for (const auto& [name, value] : given.defines) flags.push_back(cat("-D", name, '=', value));
  for (const auto& folder : given.include_dirs) {
    // Our own headers need the system's math.h, not the user's.
    const auto has = [&](const char* name) { return is_file(folder / name); };
    const bool shadows =
        has("math.h") || has("assert.h") || has("string.h") || has("limits.h") || has("time.h");
    flags.insert(flags.end(), {shadows ? "-iquote" : "-I", folder});
  }
  add_options(given.options, flags);
  return flags;
}

/// Every extern __shared__ array is a name for the same memory.
std::string dynamic_shared_memory(const std::vector<std::string>& symbols) {
  std::string text =
      ".section .note.GNU-stack,\"\",%progbits\n.section .tbss,\"awT\",%nobits\n.balign 128\n";
  for (const std::string& symbol : symbols) {
    text += cat(".globl ", symbol, "\n.hidden ", symbol, "\n.type ", symbol, ",%object\n", symbol,
                ":\n");
  }
  return symbols.empty() ? text : cat(text, ".zero ", kHostSharedBytes, '\n');
}

CompileOutput compile(const CompileRequest& request) {
  const std::string compiler = find_gxx();
  CompileOutput output;
  std::string text = numbered_text(request);
  for (const std::string& kernel : request.kernels) {
    const std::string& symbol =
        output.symbols.emplace_back(cat("kernlet_entry_", output.symbols.size()));
    text +=
        cat("extern \"C\" [[gnu::used, gnu::externally_visible, gnu::visibility(\"default\")]] "
            "const KernletEntry ",
            symbol, " = kernlet_host::kl_entry<", kernel, ">(", kernel, ");\n");
  }
  for (const std::string& variable : request.variables)
    output.symbols.push_back(mangle_variable(variable));

  const TemporaryFolder folder;
  for (const auto& [name, header] : host_headers())
    write_file(folder.path() / "include" / name, header);
  write_file(folder.path() / "kernel.cpp", text);
  // g++ quotes the lines of a diagnostic from the file that #line names.
  if (request.source.path().empty())
    write_file(folder.path() / request.source.label(), request.source.text());
  const auto make = [&](const std::vector<std::string>& command, const char* product) {
    const ProcessResult result = run_process(command, folder.path());
    output.log = std::string(trim(output.log + '\n' + result.output));
    return result.succeeded ? try_read_file(folder.path() / product) : std::nullopt;
  };

  std::vector<std::string> command = compile_command(compiler, request);
  std::optional<std::string> object = make(command, "kernel.o");
  if (object && elf_symbol(*object, "kernlet_active_mask")) {
    output.log.clear();
    command.insert(command.end(),
                   {"-O0", "-ftoplevel-reorder", "-fno-omit-frame-pointer", "-U_FORTIFY_SOURCE"});
    object = make(command, "kernel.o");
  }
  output.headers_read = read_dependencies(folder.path() / "kernel.d");
  output.rejected = !object && contains(output.log, ": error: ") &&
                    !contains(output.log, "fatal") &&
                    !contains(output.log, "internal compiler error");
  if (!object) return output;
  write_file(folder.path() / "shared.s", dynamic_shared_memory(undefined_thread_locals(*object)));
  std::optional<std::string> library = make(
      {compiler, "-shared", "kernel.o", "shared.s", "-o", "kernel.so", "-Wl,-z,defs,-Bsymbolic"},
      "kernel.so");
  output.succeeded = library.has_value();
  if (library) output.binary = std::move(*library);
  return output;
}

class HostCompiler final : public Compiler {
 public:
  // Count up when compile() or compile_command() changes what g++ is given.
  std::string recipe() const override {
    static const std::string text = cat("host 1 ", kFlags, processor_features());
    return text;
  }
  HeaderTexts headers(const Source&) const override { return host_headers(); }
  Installation installation() const override { return gxx_installation(); }
  CompileOutput run(const CompileRequest& request) const override { return compile(request); }
};

}  // namespace

const Compiler& host_compiler() {
  static const auto& compiler = *new HostCompiler;
  return compiler;
}

}  // namespace kernlet::detail
