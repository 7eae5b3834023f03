#pragma once

#include <cstddef>
#include <forward_list>
#include <memory>

#include "bindings/objects.h"
#include "kernlet/launch/argument.h"
#include "kernlet/launch/launch_config.h"

namespace kernlet::python {

/// One call's Python objects as kernlet arguments. It lives on the stack and holds whatever they
/// point to, so the core can use them with the GIL released.
class Call {
 public:
  /// `launch` is null where nothing is launched. Libraries are asked for their current streams only
  /// for a launch that has none of its own.
  Call(PyObject* const* objects, std::size_t count, const LaunchConfig* launch = nullptr);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() = default;

  Arguments arguments() const { return {arguments_, count_}; }

  /// The only argument, which must be an array. `function` is for the error.
  const ArrayView& array(std::string_view function) const;

  /// After a launch: tells the libraries which arrays it writes, and keeps what was borrowed until
  /// the kernel is done with it.
  void launched(detail::WrittenArguments written) {
    if (has_versions_) note_writes(written);
    if (borrows_) keep_borrows();
  }

  // The rest is for readers.

  /// The object's reader wants its note_write() called.
  void expect_versions() { has_versions_ = true; }

  /// A sequence that closes over an array must know its object.
  void note_array(const ArrayView& view, PyObject* object);

  /// Reads an array through __dlpack__, for the stream that the launch is likely to use.
  void borrow(PyObject* producer, ArrayView& view);

  /// Gives a GPU array its library's current stream. `ask` runs once for a run of arrays.
  template <class Ask>
  void set_current_stream(ArrayView& array, const void* library, Ask&& ask) {
    if (!launch_ || launch_->stream || !array.device().is_gpu()) return;
    if (library != stream_library_ || array.device() != stream_device_) {
      stream_ = ask();
      stream_library_ = library;
      stream_device_ = array.device();
    }
    array.set_stream(stream_, StreamRole::Current);
  }

  /// Makes a T that lasts until the call ends. It allocates, so the hot readers do without.
  template <class T, class... Args>
  T& keep(Args&&... args) {
    auto kept = std::make_shared<T>(std::forward<Args>(args)...);
    kept_.push_front(kept);
    return *kept;
  }

 private:
  static constexpr std::size_t kOnStack = 48;

  Stream likely_stream(Device gpu);
  void note_writes(detail::WrittenArguments written) const;
  void keep_borrows();
  Argument refuse(PyObject* object, const std::exception& error);

  std::size_t count_;
  Argument* arguments_;
  const LaunchConfig* launch_;
  PyObject* const* objects_;
  struct GpuBorrows;
  GpuBorrows* borrows_ = nullptr;
  bool has_versions_ = false;
  const void* stream_library_ = nullptr;
  Device stream_device_ = Device::any();
  Stream stream_ = nullptr;
  std::forward_list<std::shared_ptr<void>> kept_;
  Argument stack_arguments_[kOnStack];
  ArrayView stack_views_[kOnStack];
};

/// Runs `launch` without the GIL, and then `launched`. That also follows a KernelError or an
/// interrupt, which come after a kernel on the CPU has done some of its work.
template <class Launch, class Launched>
void launch_then(const Launch& launch, const Launched& launched) {
  try {
    without_gil(launch);
  } catch (const KernelError&) {
    launched();
    throw;
  } catch (const nb::python_error&) {
    launched();
    throw;
  }
  launched();
}

}  // namespace kernlet::python
