#include "compile/binary_facts.h"

#include <elf.h>

#include <algorithm>

#include "base/text.h"
#include "os/elf_image.h"

namespace kernlet::detail {
namespace {

/// Of a mangled name; empty for a variable that is in none, or is inside a function.
std::string_view outermost_namespace(std::string_view symbol) {
  if (!symbol.starts_with("_ZN")) return {};
  symbol.remove_prefix(3);
  for (;;) {
    const auto length = static_cast<std::size_t>(leading_int(symbol));
    symbol.remove_prefix(std::min(symbol.find_first_not_of("0123456789"), symbol.size()));
    // NVIDIA's compilers put what has internal linkage into a namespace of their own.
    if (length == 0 || length > symbol.size() || !symbol.starts_with("_INTERNAL_"))
      return symbol.substr(0, length);
    symbol.remove_prefix(length);
  }
}

/// A binary does not say which variables are const. These are known to be: kernlet's signatures,
/// string literals, and those of the runtime and of NVIDIA's headers.
bool is_known_constant(std::string_view symbol) {
  constexpr std::string_view kPrefixes[] = {
      "kernlet_signature_", "kernlet_kernel_", "$str",   "__unnamed_",
      "__cudart_",          "completed.",      "DW.ref."};
  constexpr std::string_view kNamespaces[] = {"kernlet", "kernlet_probe",      "cuda", "cub",
                                              "thrust",  "cooperative_groups", "nv"};
  return std::ranges::count(kNamespaces, outermost_namespace(symbol)) > 0 ||
         std::ranges::any_of(kPrefixes, [&](std::string_view p) { return symbol.starts_with(p); });
}

bool is_state(const ElfVariable& variable) {
  if (is_known_constant(variable.name)) return false;
  // The host can write to __constant__ variables, which are in this bank.
  if (variable.section == ".nv.constant3") return true;
  return variable.is_writable && !variable.section.starts_with(".nv.shared") &&
         variable.section != ".data.rel.ro";
}

}  // namespace

bool may_have_state(std::string_view binary) {
  return !binary.starts_with(ELFMAG) || std::ranges::any_of(elf_variables(binary), is_state);
}

std::vector<std::string> state_variables(std::string_view binary) {
  std::vector<std::string> symbols;
  if (!binary.starts_with(ELFMAG)) return symbols;
  for (const ElfVariable& variable : elf_variables(binary)) {
    if (is_state(variable)) symbols.emplace_back(variable.name);
  }
  return symbols;
}

bool may_store_by_tma(std::string_view binary, std::string_view symbol) {
  // An instruction has 16 bytes, and its opcode is the low 12 bits. These are the same from Hopper
  // to Blackwell, as cuobjdump shows.
  constexpr unsigned kTensorStore = 0x3b5;   // UTMASTG
  constexpr unsigned kTensorReduce = 0x3b6;  // UTMAREDG
  const std::string_view code =
      binary.starts_with(ELFMAG) ? elf_section(binary, cat(".text.", symbol)) : "";
  for (std::size_t at = 0; at + 16 <= code.size(); at += 16) {
    const unsigned opcode = static_cast<unsigned char>(code[at]) | (code[at + 1] & 15U) << 8;
    if (opcode == kTensorStore || opcode == kTensorReduce) return true;
  }
  return code.empty();
}

}  // namespace kernlet::detail
