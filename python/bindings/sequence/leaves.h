#pragma once

#include <string>
#include <vector>

#include "bindings/objects.h"

namespace kernlet::python {

/// Whether a sequence looks inside the object: a plain tuple, list or dict, or a named tuple.
bool is_container(PyObject* object);

/// A call's arguments, with their containers opened up.
class Leaves {
 public:
  /// Adds the containers' structure to `key`. `name` is for errors.
  Leaves(const std::string& name, nb::handle arguments, std::string& key) : name_(name), key_(key) {
    add(arguments.ptr(), 0);
  }

  const std::vector<PyObject*>& objects() const { return objects_; }
  /// The key has the addresses of these, so they must last as long as it does.
  const std::vector<nb::object>& types() const { return types_; }

 private:
  void add(PyObject* object, int depth);
  void add_items(PyObject* sequence, int depth);
  void add_values(PyObject* dict, int depth);

  const std::string& name_;
  std::string& key_;
  std::vector<PyObject*> objects_;
  /// Another thread may empty a list during the call.
  std::vector<nb::object> held_;
  std::vector<nb::object> types_;
};

}  // namespace kernlet::python
