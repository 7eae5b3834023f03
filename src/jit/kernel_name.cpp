#include "jit/kernel_name.h"

#include <algorithm>

#include "base/text.h"
#include "compile/signature/type_names.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {

KernelName KernelName::parse(std::string_view text) {
  text = trim(text);
  const std::size_t end = std::min(text.find_first_of("<("), text.size());
  KernelName name{
      .base = std::string(trim(text.substr(0, end))), .arguments = {}, .parameters = {}};
  if (name.base.starts_with("::")) name.base.erase(0, 2);

  std::string_view rest = text.substr(end);
  const std::size_t open = opening_parenthesis(rest);
  if (open != std::string_view::npos) name.parameters = rest.substr(open);
  rest = trim(rest.substr(0, open));
  const bool bracketed = rest.starts_with('<') && rest.ends_with('>');
  if (bracketed) name.arguments = split_list(rest.substr(1, rest.size() - 2));

  if (!is_identifier(replace_all(name.base, "::", "")) || (!rest.empty() && !bracketed) ||
      !name.is_complete() || text.find_first_of(";\n") != std::string_view::npos) {
    throw ArgumentValueError(cat('\'', text.substr(0, 60),
                                 "' is not a kernel's name. Give one such as ",
                                 "\"axpy\" or \"ns::sum<float, 256>\", after the source."));
  }
  return name;
}

std::string KernelName::to_string() const {
  if (!arguments) return base + parameters;
  TemplateArguments shown = *arguments;
  std::ranges::replace(shown, "", "auto");
  return cat(base, '<', join(shown, ", "), '>', parameters);
}

bool KernelName::is_complete() const {
  return !arguments || std::ranges::none_of(*arguments, &std::string::empty);
}

std::string KernelName::address() const {
  const std::string pointer = cat('&', KernelName{base, arguments, {}}.to_string());
  return parameters.empty() ? pointer : cat("static_cast<void (*)", parameters, ">(", pointer, ')');
}

}  // namespace kernlet::detail
