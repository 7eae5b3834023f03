#include "kernlet/compile/resources.h"

#include "base/text.h"

namespace kernlet {
namespace {

/// 8, for "Used 8 registers" and " registers".
int number_before(std::string_view text, std::string_view unit) {
  const std::size_t end = text.find(unit);
  if (end == std::string_view::npos || end == 0) return 0;
  return detail::leading_int(text.substr(text.find_last_not_of("0123456789", end - 1) + 1));
}

}  // namespace

Resources Resources::parse(std::string_view report, std::string_view symbol) {
  constexpr std::string_view kEntry = "Compiling entry function '";
  const std::size_t start = report.find(detail::cat(kEntry, symbol, '\''));
  if (start == std::string_view::npos) return {};
  report.remove_prefix(start);
  report = report.substr(0, report.find(kEntry, 1));
  return {.registers = number_before(report, " registers"),
          .shared_bytes = number_before(report, " bytes smem"),
          .stack_bytes = number_before(report, " bytes stack frame"),
          .spill_bytes = number_before(report, " bytes spill stores")};
}

}  // namespace kernlet
