#include "compile/signature/demangle.h"

#include <cxxabi.h>

#include <cstdlib>
#include <memory>

#include "base/text.h"
#include "compile/signature/type_names.h"

namespace kernlet::detail {
namespace {

/// The demangler writes "float const*", and everything else "const float*".
std::string const_first(const std::string& type) {
  if (!type.ends_with(" const*") || contains(type.substr(0, type.size() - 1), "*")) return type;
  return cat("const ", type.substr(0, type.size() - 7), '*');
}

Parameter parameter_of(const std::string& type, std::uint32_t size) {
  constexpr std::string_view kView = "kernlet::View<";
  Parameter parameter{.size = size, .element = {}, .type = type};
  std::string item = type;
  if (type.ends_with('*')) {
    parameter.kind = Parameter::Kind::Pointer;
    item.pop_back();
    const std::string entry = item.substr(0, item.size() - (item.ends_with("* const") ? 6 : 0));
    if (entry.ends_with('*'))
      parameter.table_entry = std::make_shared<Parameter>(parameter_of(const_first(entry), size));
  } else if (type.starts_with(kView) && type.ends_with('>')) {
    const std::vector<std::string> arguments =
        split_list(type.substr(kView.size(), type.size() - kView.size() - 1));
    parameter.kind = Parameter::Kind::View;
    parameter.rank = leading_int(arguments.back());
    item = const_first(arguments.front() + '*');
    item.pop_back();
  }
  parameter.is_const = item.starts_with("const ");
  parameter.element = element_named(item.substr(parameter.is_const ? 6 : 0));
  const bool wrong_size =
      parameter.kind == Parameter::Kind::Value && parameter.element.size != size;
  if (wrong_size) parameter.kind = Parameter::Kind::Sized;
  return parameter;
}

}  // namespace

std::string Demangled::to_string() const {
  return types ? cat(name, '(', join(*types, ", "), ')') : name;
}

Demangled demangle(const std::string& symbol) {
  const auto release = [](char* text) { std::free(text); };
  const std::unique_ptr<char, decltype(release)> text(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr);
  std::string full =
      text ? canonical_type(replace_all(text.get(), "(anonymous namespace)::", "")) : "";
  if (full.starts_with("void ")) full.erase(0, 5);
  const std::size_t open = opening_parenthesis(full);
  if (open == std::string::npos) return {symbol, std::nullopt};
  std::vector<std::string> types = split_list(full.substr(open + 1, full.size() - open - 2));
  for (std::string& type : types) type = const_first(type);
  return {full.substr(0, open), std::move(types)};
}

Signature signature_of(const Demangled& kernel, std::span<const std::size_t> sizes) {
  Signature signature;
  for (std::size_t i = 0; i < sizes.size(); ++i) {
    const bool typed = kernel.types && kernel.types->size() == sizes.size();
    signature.parameters.push_back(
        parameter_of(typed ? (*kernel.types)[i] : counted(sizes[i], "byte"),
                     static_cast<std::uint32_t>(sizes[i])));
  }
  return signature;
}

std::string mangle_variable(std::string_view name) {
  if (!contains(name, "::")) return std::string(name);
  std::string symbol = "_ZN";
  for (const std::string_view part : split(name, ':')) {
    if (!part.empty()) symbol += cat(part.size(), part);
  }
  return symbol + 'E';
}

}  // namespace kernlet::detail
