#include "launch/kernel_name.h"

#include <algorithm>

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {

std::string checked_kernel_name(std::string_view name) {
  name = trim(name);
  const std::string base = replace_all(std::string(trim(name.substr(0, name.find('<')))), "::", "");
  if (!is_identifier(base) || name.find_first_of(";\n") != std::string_view::npos) {
    throw ArgumentValueError(cat('\'', name.substr(0, 60),
                                 "' is not a kernel's name. Give one such as ",
                                 "\"axpy\" or \"ns::sum<float, 256>\", after the source."));
  }
  return std::string(name);
}

}  // namespace kernlet::detail
