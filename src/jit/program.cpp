#include "jit/program.h"

#include <algorithm>

#include "base/text.h"
#include "compile/diagnostics.h"
#include "compile/includes/source_pack.h"
#include "compile/signature/type_names.h"
#include "jit/compiler_choice.h"
#include "jit/images/cubin_image.h"
#include "jit/images/host_image.h"
#include "os/elf_image.h"

namespace kernlet::detail {
namespace {

/// Declares kl_try(0, 0), whose type is that of `address`, or KlNever* if that names no single
/// function. The argument is what puts the question off until a failure is no error.
std::string attempt(const std::string& address) {
  return cat("template <class KlD> auto kl_try(KlD kl_d, int) -> decltype(kl_pick(kl_d, ", address,
             ")); KlNever* kl_try(int, long);");
}

/// How the probe's namespace spells a kernel's address.
///
/// Template arguments parse only after a template's name, and the user's name may be none. So a
/// name with arguments is brought into a scope where a template of that name exists.
struct Spelling {
  explicit Spelling(const KernelName& name) {
    KernelName local = name;
    local.base = name.arguments ? name.base.substr(name.base.rfind(':') + 1) : "::" + name.base;
    if (name.arguments)
      scope = cat("using ::", name.base, "; template <KlNever*> void ", local.base, "(KlNever); ");
    address = local.address();
  }

  std::string scope;
  std::string address;
};

}  // namespace

Program::Program(const Source& source, const std::string& arch)
    : request_{.source = source, .arch = arch, .includes = {"kernlet/detail/probe.cuh"}} {}

std::size_t Program::add(const std::string& name, const std::string& definition,
                         const std::string& type, const std::string& address) {
  const std::size_t index = items_.size();
  items_.push_back({name, request_.kernels.size() + request_.variables.size()});
  std::vector<std::string>& includes = request_.includes;
  for (const std::string_view header : headers_for(name)) {
    if (std::ranges::find(includes, header) == includes.end()) includes.emplace_back(header);
  }
  const std::string scope = cat("kernlet_probe::kl_", index);
  request_.appendix +=
      cat("namespace ", scope, " { ", definition, " using KlType = ", type, ";",
          address.empty() ? "" : cat(" constexpr auto kl_address = ", address, ';'),
          " }\nextern \"C\" { KERNLET_KEPT auto kernlet_signature_", index,
          " = kernlet_probe::kl_describe<", scope, "::KlType>(); }\n");
  if (!address.empty()) request_.kernels.push_back(scope + "::kl_address");
  return index;
}

std::size_t Program::add_kernel(const KernelName& name) {
  const auto [scope, address] = Spelling(name);
  return add(name.to_string(), scope, cat("decltype(", address, ')'), address);
}

std::size_t Program::add_kernel_if_any(const KernelName& name) {
  const auto [scope, address] = Spelling(name);
  const std::string choice =
      cat("template <class KlD> constexpr auto kl_choose(KlD kl_d, int) -> decltype(kl_pick(kl_d, ",
          address, ")) { return kl_pick(kl_d, ", address, "); } ",
          "template <class KlD> constexpr auto kl_choose(KlD, long) { return &kl_nothing<KlD>; }");
  return add(name.to_string(), scope + attempt(address) + choice, "decltype(kl_try(0, 0))",
             "kl_choose(0, 0)");
}

std::size_t Program::add_deduced_kernel(const KernelName& name) {
  const auto [scope, address] = Spelling(name);
  const std::string cast = cat("static_cast<KlF>(&::", name.base, ')');
  const std::string choice = cat(
      "template <class KlF> constexpr auto kl_choose(KlF, int) -> decltype(", cast, ") { return ",
      cast,
      "; } template <class KlF> constexpr KlF kl_choose(KlF kl_f, long) { return kl_pick(kl_f, ",
      address, "); }");
  return add(name.to_string(), scope + choice, cat("decltype(", address, ')'),
             "kl_choose(KlType{}, 0)");
}

std::size_t Program::add_question(const KernelName& name) {
  const auto [scope, address] = Spelling(name);
  return add(name.to_string(), scope + attempt(address), "decltype(kl_try(0, 0))", "");
}

std::size_t Program::add_parameters_question(const KernelName& name) {
  const auto [scope, address] = Spelling({name.base, name.arguments, {}});
  return add(name.to_string(),
             cat(scope, "template <class KlF> auto kl_try(KlF, int) -> decltype(static_cast<KlF>(",
                 address, ")); KlNever* kl_try(void (*)", name.parameters, ", long);"),
             cat("decltype(kl_try(static_cast<void (*)", name.parameters, ">(nullptr), 0))"), "");
}

// Nothing is deduced from a braced argument, so a call with one falls back on the default. What is
// in the braces converts to `type` alone.
std::size_t Program::add_default_question(const KernelName& instance, std::size_t slot,
                                          const std::string& type,
                                          const std::vector<bool>& stands_in) {
  const auto [scope, address] = Spelling(instance);
  TemplateArguments before = instance.arguments.value_or(TemplateArguments{});
  before.resize(slot);
  std::vector<std::string> types;
  std::vector<std::string> values;
  for (const bool is_braced : stands_in) {
    const std::string& name = types.emplace_back(cat("KlP", types.size()));
    values.push_back(is_braced ? cat("{KlOnly<", type, ", ", name, ">()}")
                               : cat("kl_value<", name, ">()"));
  }
  return add(cat(instance.to_string(), type),
             cat(scope, "template <class ", join(types, ", class "), "> auto kl_try(void (*)(",
                 join(types, ", "), "), int) -> decltype(",
                 Spelling(instance.with(before)).address.substr(1), '(', join(values, ", "),
                 "), static_cast<void (*)()>(nullptr)); KlNever* kl_try(...);"),
             cat("decltype(kl_try(kl_pick(0, ", address, "), 0))"), "");
}

std::size_t Program::add_variable(const std::string& name) {
  const std::size_t index = add(name, "", cat("void (*)(decltype(&::", name, "))"), "");
  request_.variables.push_back(name);
  return index;
}

bool Program::build(Builder& builder, const std::string& what) {
  SourcePack::require_unchanged(request_.source);
  const bool for_host = request_.arch == kHostArch;
  Built built = build_with_suitable_compiler(builder, request_, what);
  remedy_ = std::move(built.remedy);
  output_ = std::move(built.output);
  request_.arch = std::move(built.arch);
  if (!output_.succeeded) return false;
  recipe_ = std::make_shared<const Recipe>(request_);
  if (for_host) {
    image_ = make_image<HostImage>(std::move(output_.binary));
  } else {
    image_ = make_image<CubinImage>(std::move(output_.binary));
  }
  return true;
}

void Program::throw_failure() const {
  std::vector<std::string> names;
  names.reserve(items_.size());
  for (const Item& item : items_) names.push_back(item.name);
  throw_compile_error(request_.source, join(names, ", "), request_.arch, output_.log, remedy_);
}

std::optional<Signature> Program::signature(std::size_t index) const {
  const std::string_view description =
      elf_symbol_bytes(image_->bytes(), cat("kernlet_signature_", index)).value_or("");
  if (description == "-") return std::nullopt;
  return Signature::parse(description);
}

const std::string& Program::symbol(std::size_t index) const {
  return output_.symbols[items_[index].address];
}

std::shared_ptr<const CompiledKernel> Program::kernel(std::size_t index) const {
  std::optional<Signature> found = signature(index);
  if (!found) return nullptr;
  SourcePack::note_use(request_.source);
  return std::make_shared<const CompiledKernel>(
      CompiledKernel::Description{
          .name = items_[index].name,
          .symbol = symbol(index),
          .arch = request_.arch,
          .source = request_.source.text(),
          .log = output_.log,
          .signature = std::move(*found),
          .resources = Resources::parse(output_.resource_report, symbol(index))},
      image_, recipe_);
}

}  // namespace kernlet::detail
