#include "kernlet/launch/argument.h"

#include "base/text.h"

namespace kernlet {

using detail::cat;

std::string Argument::describe() const {
  switch (kind()) {
    case Kind::Null:
      return origin_;
    case Kind::Array: {
      const ArrayView& view = *array_;
      const std::string items =
          view.dtype() == DType::Record ? cat(" with items of ", view.item_size(), " bytes") : "";
      return detail::with_article(
          cat(name_of(view.dtype()), ' ', origin_, " of shape ", view.shape_text(), items));
    }
    case Kind::Unchecked:
      return "a Pointer";
    case Kind::Number:
      return cat("the ", origin_, ' ', number_.to_string());
    case Kind::HugeInteger:
      return cat("an ", origin_, " near ", huge_.nearest);
    case Kind::Tuple:
      return cat(detail::with_article(origin_), " of ", detail::counted(range_.size, "item"));
    case Kind::Bytes:
      return cat(detail::with_article(origin_), " of ", detail::counted(range_.size, "byte"));
    case Kind::Refused:
      return refusal_->got;
  }
  return {};
}

}  // namespace kernlet
