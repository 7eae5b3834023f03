#include "launch/survey.h"

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {

void refuse_mixed_devices(std::string_view kernel, Device wanted, Arguments arguments) {
  std::vector<std::string> places;
  if (!wanted.is_any()) places.push_back(cat("the launch is configured for ", wanted.to_string()));
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const ArrayView* array = arguments[i].array();
    if (!array || array->device().is_any()) continue;
    places.push_back(cat("argument ", i + 1, " (", arguments[i].origin(), ") is on ",
                         array->device().to_string()));
  }
  throw ArgumentValueError(cat(kernel, ": a launch runs on one device, but ", join(places, ", "),
                               ". Move the arrays to one place; nothing is copied silently."));
}

}  // namespace kernlet::detail
