#include "launch/survey.h"

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

[[noreturn, gnu::cold]] void refuse_mixed(std::string_view kernel, Device wanted,
                                          Arguments arguments) {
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

}  // namespace

Survey::Survey(std::string_view kernel, Device wanted, Arguments arguments) {
  // Locals, so that the loop keeps them in registers.
  Device place = wanted;
  Streams count = Streams::None;
  Stream first = nullptr;
  for (const Argument& argument : arguments) {
    const ArrayView* array = argument.array();
    if (!array) continue;
    if (array->device() != place && !array->device().is_any()) [[unlikely]] {
      if (!place.is_any()) refuse_mixed(kernel, wanted, arguments);
      place = array->device();
    }
    if (array->stream_role() == StreamRole::None) continue;
    if (count == Streams::None) {
      count = Streams::One;
      first = array->stream();
    } else if (array->stream() != first) {
      count = Streams::Several;
    }
  }
  device = place;
  streams = count;
  stream = first;
}

}  // namespace kernlet::detail
