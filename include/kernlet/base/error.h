#pragma once

#include <array>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

namespace kernlet {

/// The base of every error. A call that throws has launched nothing.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The count, kind, dtype or rank of the arguments is wrong.
class ArgumentTypeError : public Error {
 public:
  using Error::Error;
};

/// A layout, alignment, device, shape or launch size is wrong.
class ArgumentValueError : public Error {
 public:
  using Error::Error;
};

/// A number does not fit its parameter.
class ArgumentOverflowError : public Error {
 public:
  using Error::Error;
};

/// Arithmetic on scalars divided by zero.
class DivisionByZeroError : public Error {
 public:
  using Error::Error;
};

/// The compiler refused the source.
class CompileError : public Error {
 public:
  CompileError(const std::string& message, std::string log, std::string source)
      : Error(message), log_(std::move(log)), source_(std::move(source)) {}

  const std::string& log() const noexcept { return log_; }
  const std::string& source() const noexcept { return source_; }

 private:
  std::string log_;
  std::string source_;
};

/// Something is missing from this machine: the driver, a GPU, a compiler, headers or a file.
class SetupError : public Error {
 public:
  using Error::Error;
};

/// A kernel on the CPU failed an assertion, waits for what can never come, or made a fault that
/// checking found. Unlike the others, this error comes after some of the kernel has run.
class KernelError : public Error {
 public:
  struct Fault {
    /// "bounds", "alignment", "readonly", "race", "uninitialized" or "division".
    std::string kind;
    /// In the source, or in the header that the message names. It is 0 if it is not known.
    int line;
    std::array<unsigned, 3> block, thread;
  };

  using Error::Error;
  KernelError(const std::string& message, Fault fault) : Error(message), fault_(std::move(fault)) {}

  /// What checking found, if this error is from that.
  const std::optional<Fault>& fault() const noexcept { return fault_; }

 private:
  std::optional<Fault> fault_;
};

/// A driver call failed.
class CudaError : public Error {
 public:
  CudaError(const std::string& message, int code) : Error(message), code_(code) {}

  /// The driver's CUresult.
  int code() const noexcept { return code_; }

 private:
  int code_;
};

}  // namespace kernlet
