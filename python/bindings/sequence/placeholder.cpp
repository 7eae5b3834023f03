// The base of the package's Placeholder, which has the Python side of its behaviour.
#include "kernlet/launch/placeholder.h"

#include "bindings/arrays/readers/reader.h"
#include "bindings/bind.h"
#include "sequence/assignments.h"

namespace kernlet::python {
namespace {

class PlaceholderReader final : public Reader {
 public:
  using Reader::Reader;
  Argument read(PyObject* object, Call&, ArrayView&) override {
    return nb::cast<const Placeholder&>(nb::handle(object));
  }
};

/// `objects` are the target, and for all but zero_ the value or the source.
void assign(const nb::str& operation, const nb::tuple& objects) {
  const std::string name = to_string(operation);
  const LaunchConfig config;
  const Call call(PySequence_Fast_ITEMS(objects.ptr()), objects.size(), &config);
  const Arguments arguments = call.arguments();
  without_gil([&] {
    if (name == "zero_") detail::trace_zero(arguments.front());
    if (name == "fill_") detail::trace_fill(arguments.front(), arguments.back());
    if (name == "copy_") detail::trace_copy(arguments.front(), arguments.back());
  });
}

}  // namespace

ReaderPtr placeholder_reader(PyObject* object) {
  return nb::isinstance<Placeholder>(object) ? std::make_unique<PlaceholderReader>(Py_TYPE(object))
                                             : nullptr;
}

void bind_placeholder(nb::module_& module) {
  module.def("_assign", assign);
  using Self = const Placeholder&;
  nb::class_<Placeholder>(module, "_Placeholder")
      .def(nb::init<const Placeholder&>())
      .def("_layout",
           [](Self self) {
             return self.is_array() ? nb::object(nb::make_tuple(to_tuple(self.shape()),
                                                                to_tuple(self.byte_strides()),
                                                                self.item_size()))
                                    : nb::none();
           })
      .def("_gpu",
           [](Self self) {
             return self.device().is_gpu() ? nb::cast(self.device().index()) : nb::none();
           })
      .def("_view", [](Self self, std::int64_t offset, nb::handle shape, nb::handle strides) {
        return self.view(offset, to_sizes(shape, "the shape"), to_sizes(strides, "the strides"));
      });
}

}  // namespace kernlet::python
