// kernlet.Launcher, written against the C API: its call is the path that the library exists for.
#include "bindings/kernel/launcher.h"

#include <structmember.h>

#include "bindings/arrays/pending_borrows.h"
#include "bindings/bind.h"
#include "bindings/call.h"
#include "bindings/errors.h"
#include "bindings/kernel/pickling.h"

namespace kernlet::python {
namespace {

struct PyLauncher {
  PyObject header;
  vectorcallfunc vectorcall;
  PyObject* stream;
  alignas(Launcher) std::byte storage[sizeof(Launcher)];
};

PyTypeObject* launcher_type = nullptr;

[[noreturn, gnu::cold]] void refuse_keywords(const Launcher& launcher, PyObject* names) {
  throw ArgumentTypeError(cat(launcher.kernel().name(), ": got the keyword '",
                              to_string(PyTuple_GET_ITEM(names, 0)),
                              "'. A kernel's arguments go by ",
                              "position; stream and shared_bytes go to kernel.configure()."));
}

PyObject* launch(PyObject* self, PyObject* const* objects, std::size_t flags, PyObject* names) {
  return guarded([&] {
    const Launcher& launcher = launcher_in(self);
    if (names && PyTuple_GET_SIZE(names) > 0) refuse_keywords(launcher, names);
    release_finished_borrows();
    Call call(objects, PyVectorcall_NARGS(flags), &launcher.config());
    // It may compile, and the driver blocks when its queue is full.
    detail::WrittenArguments written;
    launch_then([&] { launcher.launch_noting_writes(call.arguments(), written); },
                [&] { call.launched(written); });
    return Py_NewRef(Py_None);
  });
}

void free_launcher(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  std::destroy_at(&launcher_in(self));
  Py_XDECREF(reinterpret_cast<PyLauncher*>(self)->stream);
  PyObject_Free(self);
  Py_DECREF(type);
}

PyObject* represent(PyObject* self) {
  return guarded([&] {
    const Launcher& launcher = launcher_in(self);
    return to_text(cat("<kernlet.Launcher of ", launcher.kernel().name(), ", grid ",
                       launcher.config().grid.to_string(), ", block ",
                       launcher.config().block.to_string(), '>'))
        .release()
        .ptr();
  });
}

PyObject* occupancy(PyObject* self, PyObject* arguments) {
  return guarded([&] {
    const Launcher launcher = launcher_in(self);
    const Call call(PySequence_Fast_ITEMS(arguments), PyTuple_GET_SIZE(arguments));
    const Occupancy found = without_gil([&] { return launcher.occupancy(call.arguments()); });
    return nb::module_::import_("kernlet._tuning")
        .attr("Occupancy")(found.blocks, to_text(found.limit), found.fraction)
        .release()
        .ptr();
  });
}

PyObject* reduce(PyObject* self, PyObject*) {
  return guarded([&] { return reduce_launcher(launcher_in(self)).release().ptr(); });
}

}  // namespace

Launcher& launcher_in(PyObject* self) {
  return *std::launder(reinterpret_cast<Launcher*>(reinterpret_cast<PyLauncher*>(self)->storage));
}

PyObject* new_launcher(const Kernel& kernel, const LaunchConfig& config, PyObject* stream) {
  Launcher launcher(kernel, config);
  PyLauncher* self = PyObject_New(PyLauncher, launcher_type);
  if (!self) throw nb::python_error();
  self->vectorcall = launch;
  self->stream = Py_XNewRef(stream);
  new (self->storage) Launcher(std::move(launcher));
  return &self->header;
}

void bind_launcher(nb::module_& module) {
  static PyMemberDef members[] = {
      {"__vectorcalloffset__", T_PYSSIZET, offsetof(PyLauncher, vectorcall), READONLY, nullptr},
      {}};
  static PyMethodDef methods[] = {
      {"__reduce__", reduce, METH_NOARGS, nullptr},
      {"occupancy", occupancy, METH_VARARGS,
       "The blocks that one multiprocessor holds for a launch with these arguments."},
      {}};
  static char doc[] = "A configured kernel. Call it with the kernel's arguments.";
  static PyType_Slot slots[] = {{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                {Py_tp_dealloc, reinterpret_cast<void*>(free_launcher)},
                                {Py_tp_repr, reinterpret_cast<void*>(represent)},
                                {Py_tp_members, members},
                                {Py_tp_methods, methods},
                                {Py_tp_doc, doc},
                                {}};
  static PyType_Spec spec = {"kernlet.Launcher", sizeof(PyLauncher), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                                 Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                             slots};
  const nb::handle type = own(PyType_FromSpec(&spec)).release();
  launcher_type = reinterpret_cast<PyTypeObject*>(type.ptr());
  module.attr("Launcher") = type;
}

}  // namespace kernlet::python
