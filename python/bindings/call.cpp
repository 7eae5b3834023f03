#include "bindings/call.h"

#include <vector>

#include "bindings/readers/reader.h"

namespace kernlet::python {

Call::Call(PyObject* const* objects, std::size_t count, bool wants_streams)
    : count_(count), arguments_(stack_arguments_), wants_streams_(wants_streams) {
  ArrayView* views = stack_views_;
  if (count > kOnStack) [[unlikely]] {
    arguments_ = keep<std::vector<Argument>>(count).data();
    views = keep<std::vector<ArrayView>>(count).data();
  }
  const PyTypeObject* type = nullptr;
  Reader* reader = nullptr;
  for (std::size_t i = 0; i < count; ++i) {
    try {
      if (!reader || Py_TYPE(objects[i]) != type) {
        reader = &reader_for(objects[i]);
        type = Py_TYPE(objects[i]);
      }
      std::construct_at(&arguments_[i], reader->read(objects[i], *this, views[i]));
    } catch (const std::exception& error) {
      arguments_[i] = refuse(objects[i], error);
    }
  }
}

// The core reports the refusal, because it knows which parameter the object was meant for.
Argument Call::refuse(PyObject* object, const std::exception& error) {
  if (const auto* refused = dynamic_cast<const Refused*>(&error)) {
    return Argument(keep<Refusal>(refused->refusal));
  }
  const std::string got = detail::with_article(type_label(Py_TYPE(object)));
  const bool type_error = dynamic_cast<const ArgumentTypeError*>(&error);
  if (type_error || dynamic_cast<const ArgumentValueError*>(&error) ||
      dynamic_cast<const ArgumentOverflowError*>(&error)) {
    return Argument(keep<Refusal>(Refusal{type_error, got, error.what()}));
  }
  const auto* python = dynamic_cast<const nb::python_error*>(&error);
  if (!python || !python->matches(PyExc_Exception) || python->matches(PyExc_MemoryError)) throw;
  const std::string reason = to_string(python->value());
  return Argument(
      keep<Refusal>(Refusal{true, cat(got, " that could not be read"),
                            cat("It raised ", type_label(Py_TYPE(python->value().ptr())), ": ",
                                reason.substr(0, reason.find('\n')),
                                "\nPass an ordinary dense array that holds data.")}));
}

const ArrayView& Call::array(std::string_view function) const {
  const Argument& argument = arguments_[0];
  if (argument.kind() == Argument::Kind::Array) return *argument.array();
  const bool refused =
      argument.kind() == Argument::Kind::Refused && !argument.refusal().remedy.empty();
  const std::string message =
      cat(function, ": expected an array, got ", argument.describe(), ".\n",
          refused ? argument.refusal().remedy : "Make one first, as numpy.asarray(x) does.");
  if (refused && !argument.refusal().is_type_error) throw ArgumentValueError(message);
  throw ArgumentTypeError(message);
}

}  // namespace kernlet::python
