#include "kernlet/launch/argument.h"

#include <cmath>

#include "base/text.h"

namespace kernlet {

using detail::cat;

std::string Argument::describe() const {
  switch (kind()) {
    case Kind::Null:
      return origin();
    case Kind::Array: {
      const ArrayView& view = *array_;
      const std::string items =
          view.dtype() == DType::Record ? cat(" with items of ", view.item_size(), " bytes") : "";
      return detail::with_article(
          cat(name_of(view.dtype()), ' ', origin(), " of shape ", view.shape_text(), items));
    }
    case Kind::Unchecked:
      return "a Pointer";
    case Kind::Number:
      return cat("the ", origin(), ' ', number_.to_string());
    case Kind::HugeInteger:
      if (std::isinf(huge_.nearest)) return cat("an ", origin(), " of more than 308 digits");
      return cat("an ", origin(), " near ", huge_.nearest);
    case Kind::Tuple:
      return cat(detail::with_article(origin()), " of ", detail::counted(range_.size, "item"));
    case Kind::Bytes:
      return cat(detail::with_article(origin()), " of ", detail::counted(range_.size, "byte"));
    case Kind::Refused:
      return refusal_->got;
  }
  return {};
}

}  // namespace kernlet
