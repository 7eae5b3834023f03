#pragma once

#include <exception>
#include <memory>
#include <string>

#include "bindings/call.h"

namespace kernlet::python {

/// Reads the objects of one Python type.
class Reader {
 public:
  explicit Reader(PyTypeObject* type) : label_(type_label(type)) {}
  virtual ~Reader() = default;
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  /// An array's description goes in `view`. To turn the object down, throw Refused, or an argument
  /// error whose text is the remedy.
  virtual Argument read(PyObject* object, Call& call, ArrayView& view) = 0;

  /// Whether its arrays come with their library's current stream.
  virtual bool has_current_stream() const { return false; }

  /// After a call that may have written to the object, for libraries that keep track of that.
  virtual void note_write(PyObject* /*object*/) {}

  const char* label() const { return label_.c_str(); }

 private:
  std::string label_;
};

struct Refused : std::exception {
  explicit Refused(Refusal reason) : refusal(std::move(reason)) {}
  Refusal refusal;
};

/// Chosen when a type is first seen, and kept for good.
Reader& reader_for(PyObject* object);

// Each of these gives null unless it knows the object's type.
using ReaderPtr = std::unique_ptr<Reader>;
ReaderPtr placeholder_reader(PyObject* object);
ReaderPtr pointer_reader(PyObject* object);
ReaderPtr device_array_reader(PyObject* object);
ReaderPtr typed_scalar_reader(PyObject* object);
ReaderPtr numpy_scalar_reader(PyObject* object);
ReaderPtr builtin_number_reader(PyObject* object);
ReaderPtr torch_reader(PyObject* object);
ReaderPtr cupy_reader(PyObject* object);
ReaderPtr numpy_array_reader(PyObject* object);
ReaderPtr exchange_table_reader(PyObject* object);
ReaderPtr other_number_reader(PyObject* object);
ReaderPtr numba_reader(PyObject* object);
ReaderPtr tensor_map_reader(PyObject* object);
ReaderPtr array_spec_reader(PyObject* object);
ReaderPtr wrapper_reader(PyObject* object);
ReaderPtr value_reader(PyObject* object);
/// For everything else.
ReaderPtr protocol_reader(PyObject* object);

}  // namespace kernlet::python
