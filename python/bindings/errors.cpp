#include "bindings/errors.h"

#include <new>

namespace kernlet::python {
namespace {

const char* class_name(const Error& error) {
  if (dynamic_cast<const ArgumentTypeError*>(&error)) return "ArgumentTypeError";
  if (dynamic_cast<const ArgumentValueError*>(&error)) return "ArgumentValueError";
  if (dynamic_cast<const ArgumentOverflowError*>(&error)) return "ArgumentOverflowError";
  if (dynamic_cast<const DivisionByZeroError*>(&error)) return "DivisionByZeroError";
  if (dynamic_cast<const CompileError*>(&error)) return "CompileError";
  if (dynamic_cast<const KernelError*>(&error)) return "KernelError";
  if (dynamic_cast<const SetupError*>(&error)) return "SetupError";
  if (dynamic_cast<const CudaError*>(&error)) return "CudaError";
  return "Error";
}

void raise_ours(const Error& error) {
  try {
    const nb::object type = nb::module_::import_("kernlet._errors").attr(class_name(error));
    const nb::object instance = type(to_text(error.what()));
    if (const auto* compile = dynamic_cast<const CompileError*>(&error)) {
      instance.attr("log") = to_text(compile->log());
      instance.attr("source") = to_text(compile->source());
    } else if (const auto* cuda = dynamic_cast<const CudaError*>(&error)) {
      instance.attr("code") = cuda->code();
    } else if (const auto* kernel = dynamic_cast<const KernelError*>(&error)) {
      if (const std::optional<KernelError::Fault>& fault = kernel->fault()) {
        instance.attr("kind") = to_text(fault->kind);
        instance.attr("line") = fault->line;
        instance.attr("block") = nb::make_tuple(fault->block[0], fault->block[1], fault->block[2]);
        instance.attr("thread") =
            nb::make_tuple(fault->thread[0], fault->thread[1], fault->thread[2]);
      }
    }
    PyErr_SetObject(type.ptr(), instance.ptr());
  } catch (nb::python_error& failure) {
    failure.restore();
  }
}

}  // namespace

void raise_in_python(std::exception& error) {
  if (auto* python = dynamic_cast<nb::python_error*>(&error)) {
    python->restore();
  } else if (const auto* ours = dynamic_cast<const Error*>(&error)) {
    raise_ours(*ours);
  } else if (dynamic_cast<const std::bad_alloc*>(&error)) {
    PyErr_NoMemory();
  } else {
    raise_ours(Error(error.what()));
  }
}

void bind_errors() {
  nb::register_exception_translator([](const std::exception_ptr& pointer, void*) {
    try {
      std::rethrow_exception(pointer);
    } catch (const Error& error) {
      raise_ours(error);
    }
  });
}

}  // namespace kernlet::python
