#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace kernlet::detail {

/// C++ text for each template argument. An empty one is still to be deduced.
using TemplateArguments = std::vector<std::string>;

/// "ns::sum<float, 256>(const float*, int)", in its parts. Only the first is needed.
struct KernelName {
  /// Throws ArgumentValueError unless the text looks like such a name.
  static KernelName parse(std::string_view text);

  /// Arguments still to be deduced show as "auto".
  std::string to_string() const;
  /// Whether no argument is marked to be deduced.
  bool is_complete() const;
  /// A constant expression for the kernel's address.
  std::string address() const;
  KernelName with(TemplateArguments others) const { return {base, std::move(others), parameters}; }

  std::string base;
  /// "k<>" has an empty list; "k" has none.
  std::optional<TemplateArguments> arguments;
  /// With their brackets. They pick one of several overloads.
  std::string parameters;
};

}  // namespace kernlet::detail
