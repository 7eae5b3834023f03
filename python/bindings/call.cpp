#include "bindings/call.h"

#include <vector>

#include "bindings/arrays/pending_borrows.h"
#include "bindings/arrays/readers/reader.h"
#include "bindings/sequence/tracer.h"

namespace kernlet::python {

struct Call::GpuBorrows {
  Device gpu;
  Stream stream;
  PendingBorrows borrows;
};

Call::Call(PyObject* const* objects, std::size_t count, const LaunchConfig* launch)
    : count_(count), arguments_(stack_arguments_), launch_(launch), objects_(objects) {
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
      new (&arguments_[i]) Argument(reader->read(objects[i], *this, views[i]));
    } catch (const std::exception& error) {
      arguments_[i] = refuse(objects[i], error);
    }
  }
  if (PyTracer::current()) [[unlikely]] {
    for (std::size_t i = 0; i < count; ++i) {
      if (const ArrayView* array = arguments_[i].array()) note_array(*array, objects[i]);
    }
  }
}

void Call::note_array(const ArrayView& view, PyObject* object) {
  if (PyTracer* tracer = PyTracer::current(); tracer && launch_) tracer->introduce(view, object);
}

// A wrong guess costs only a pair of events: the core orders the launch with the array's stream.
Stream Call::likely_stream(Device gpu) {
  if (launch_ && launch_->stream) return *launch_->stream;
  // The array whose library has a current stream may come later in the call.
  for (std::size_t i = 0; launch_ && stream_device_ != gpu && i < count_; ++i) {
    Reader& reader = reader_for(objects_[i]);
    ArrayView scratch;
    try {
      if (reader.has_current_stream()) reader.read(objects_[i], *this, scratch);
    } catch (const std::exception&) {
      break;  // It is reported in its turn.
    }
  }
  return stream_device_ == gpu ? stream_ : nullptr;
}

void Call::borrow(PyObject* producer, ArrayView& view) {
  const Device device = dlpack_device_of(producer);
  if (device.is_host()) {
    keep<Borrowed>(producer, device, nullptr).describe(view);
  } else {
    if (!borrows_) borrows_ = &keep<GpuBorrows>(GpuBorrows{device, likely_stream(device), {}});
    // Arrays on two GPUs are refused later, and the second must not get the first's stream.
    Stream stream = device == borrows_->gpu ? borrows_->stream : nullptr;
    borrows_->borrows.emplace_back(std::make_unique<Borrowed>(producer, device, stream))
        ->describe(view);
    view.set_stream(stream, StreamRole::Owner);
  }
  if (view.device() != device) {
    throw ArgumentValueError(
        "Its __dlpack_device__ and its capsule name different devices. Mend its producer.");
  }
}

void Call::note_writes(detail::WrittenArguments written) const {
  const PyTypeObject* type = nullptr;
  Reader* reader = nullptr;
  for (const std::uint32_t position : written) {
    PyObject* object = objects_[position];
    if (!reader || Py_TYPE(object) != type) {
      reader = &reader_for(object);
      type = Py_TYPE(object);
    }
    reader->note_write(object);
  }
}

void Call::keep_borrows() {
  keep_until_done(std::move(borrows_->borrows), borrows_->gpu, borrows_->stream);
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
