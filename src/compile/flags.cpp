#include "compile/flags.h"

#include "base/text.h"

namespace kernlet::detail {

std::vector<std::string> pre_includes(const CompileOptions& given) {
  std::vector<std::string> names;
  for (const std::string& option : given.options) {
    if (option.starts_with(kPreInclude)) names.push_back(option.substr(kPreInclude.size()));
  }
  return names;
}

std::vector<std::pair<std::string, std::string>> all_defines(const CompileOptions& given) {
  std::vector<std::pair<std::string, std::string>> macros(given.defines.begin(),
                                                          given.defines.end());
  for (const std::string& option : given.options) {
    if (!option.starts_with("-D")) continue;
    const std::size_t equals = option.find('=');
    macros.emplace_back(option.substr(2, equals - 2),
                        equals == std::string::npos ? "1" : option.substr(equals + 1));
  }
  return macros;
}

}  // namespace kernlet::detail
