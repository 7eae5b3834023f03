#include "jit/arguments/mismatch.h"

#include "base/text.h"
#include "kernlet/base/error.h"

namespace kernlet::detail {
namespace {

constexpr std::string_view kSkip = "pass kernlet.Pointer(x) to skip the check.";

std::string wanted_array(const Element& element) {
  switch (element.kind) {
    case Element::Kind::Void:
      return "an array";
    case Element::Kind::Struct:
      return cat("a structured array with items of ", counted(element.size, "byte"));
    default:
      return with_article(cat(name_of(element.dtype), " array"));
  }
}

std::string pointer_remedy(const Parameter& parameter, const Argument& argument) {
  if (parameter.element.name == "CUtensorMap_st" && argument.kind() == Argument::Kind::Bytes) {
    return "A TensorMap goes by value: declare the parameter const __grid_constant__ CUtensorMap.";
  }
  if (parameter.table_entry && parameter.table_entry->element.kind != Element::Kind::Opaque) {
    return cat("No dtype describes ", parameter.element.name,
               ". Pass a list in which each item is ", wanted_array(parameter.table_entry->element),
               ". For a table of addresses that you made yourself, ", kSkip);
  }
  if (parameter.element.kind == Element::Kind::Opaque) {
    return cat("No dtype describes ", parameter.element.name, "; ", kSkip);
  }
  if (argument.kind() == Argument::Kind::Array) {
    if (parameter.element.kind == Element::Kind::Struct) {
      return cat("Pass ", wanted_array(parameter.element), ", or ", kSkip);
    }
    if (parameter.element.kind == Element::Kind::Vector &&
        argument.array()->dtype() == DType::Record) {
      return cat("Give its items ", counted(parameter.element.lanes, "field"), " of ",
                 name_of(parameter.element.dtype), ", in order and with no padding, or ", kSkip);
    }
    return cat("Convert it to ", name_of(parameter.element.dtype), ", or ", kSkip);
  }
  const bool integer =
      argument.kind() == Argument::Kind::Number && is_integral(argument.number().dtype());
  return cat("Pass ", wanted_array(parameter.element), " or None, and check the arguments' order.",
             integer ? " A raw address goes in kernlet.Pointer(address)." : "");
}

std::string value_remedy(const Parameter& parameter, const Argument& argument) {
  const Element& element = parameter.element;
  if (element.name == "CUtensorMap_st") return "Pass a kernlet.TensorMap.";
  if (element.kind == Element::Kind::Vector) {
    return cat("Pass a tuple of ",
               counted(element.lanes, is_integral(element.dtype) ? "integer" : "number"), '.');
  }
  if (element.kind != Element::Kind::Number) {
    return cat("Pass a NumPy structured scalar, a ctypes.Structure or bytes of exactly ",
               counted(parameter.size, "byte"), ", padding included.");
  }
  if (argument.kind() == Argument::Kind::Array) {
    return "Pass a number, such as x.item(), and check the arguments' order.";
  }
  const bool number = argument.kind() == Argument::Kind::Number;
  if (number && is_complex(argument.number().dtype()))
    return "Pass its real part if that is meant.";
  if (element.dtype == DType::Bool) return "Pass True or False.";
  if (is_integral(element.dtype)) {
    return number ? "Pass an integer: int(x) drops the fraction, and // divides to one."
                  : "Pass an integer.";
  }
  return "Pass a number.";
}

std::string kind_remedy(const Parameter& parameter, const Argument& argument) {
  if (argument.kind() == Argument::Kind::Refused && !argument.refusal().remedy.empty()) {
    return argument.refusal().remedy;
  }
  if (argument.first_array() && !parameter.table_entry) {
    return "It holds an array. Pass each array by itself, or declare a table of pointers, such as "
           "const float* const*.";
  }
  switch (parameter.kind) {
    case Parameter::Kind::Value:
      return value_remedy(parameter, argument);
    case Parameter::Kind::Pointer:
      return pointer_remedy(parameter, argument);
    case Parameter::Kind::View:
      if (parameter.element.kind == Element::Kind::Vector)
        return "A View holds single items; for vectors, use a pointer.";
      return cat("Pass ", wanted_array(parameter.element), " of rank ", parameter.rank, '.');
    case Parameter::Kind::Sized:
      break;
  }
  return cat(
      "The binary gives only its size. Pass a typed scalar, such as kernlet.Int32(n), or a struct, "
      "of exactly ",
      counted(parameter.size, "byte"), parameter.size == sizeof(void*) ? "; or an array." : ".");
}

bool is_value_error(const Argument& argument) {
  return argument.kind() == Argument::Kind::Refused && !argument.refusal().is_type_error;
}

template <class Base>
struct MismatchError : Base, MismatchReason {
  MismatchError(const MismatchReason& reason, std::string_view remedy)
      : Base(cat(reason.fault, '\n', remedy)), MismatchReason(reason) {}
};

std::string items_of(const Argument& argument) {
  if (argument.kind() != Argument::Kind::Tuple) return {};
  std::vector<std::string> items;
  for (const Argument& item : argument.items()) items.push_back(item.describe());
  return cat(" (", join(items, ", "), ')');
}

std::string range_of(DType dtype) {
  if (dtype == DType::Float8E4M3FN) return "-448 to 448";
  if (!is_integral(dtype)) return "finite numbers";
  const std::uint64_t most = Scalar::largest(dtype);
  return cat(is_signed_integer(dtype) ? cat('-', most + 1) : "0", " to ", most);
}

}  // namespace

std::string position(std::string_view kernel, std::size_t index, std::size_t count) {
  return cat(kernel, ", argument ", index + 1, " of ", count);
}

void refuse_count(std::string_view kernel, const Signature& signature, std::size_t count) {
  const std::size_t expected = signature.parameters.size();
  throw ArgumentTypeError(cat(kernel, signature.to_string(), " takes ",
                              counted(expected, "argument"), ", got ", count,
                              ". Pass one for each parameter, in that order."));
}

void refuse_argument(const std::string& where, const Parameter& parameter, const Argument& argument,
                     Mismatch mismatch) {
  const ArrayView* array = argument.array();
  const auto reason = [&](const auto&... more) {
    return MismatchReason{
        mismatch, array && array->rank() == 0 && parameter.kind == Parameter::Kind::Value,
        cat(where, ": expected ", parameter.type, ", got ", argument.describe(), more..., '.')};
  };
  using ValueError = MismatchError<ArgumentValueError>;
  switch (mismatch) {
    case Mismatch::Layout: {
      const std::string strides =
          cat(": its strides are (", join(array->byte_strides(), ", "), ") bytes");
      if (parameter.kind == Parameter::Kind::View) {
        throw ValueError(reason(" that does not step by whole items", strides),
                         "Make a contiguous copy.");
      }
      throw ValueError(
          reason(" that is not C-contiguous", strides),
          cat("Make a contiguous copy, declare the parameter as a kernlet::View, or ", kSkip));
    }
    case Mismatch::Alignment:
      throw ValueError(reason(" at ", hex(reinterpret_cast<std::uintptr_t>(array->data())),
                              ", which is not aligned to ", parameter.element.alignment, " bytes"),
                       "Copy it to a new array, or slice it at a multiple of that.");
    case Mismatch::ReadOnly:
      throw ValueError(reason(" that is read-only"),
                       parameter.kind == Parameter::Kind::Sized
                           ? cat("If the kernel only reads it, ", kSkip)
                           : "Declare the parameter's items const if the kernel only reads them, "
                             "or pass a writable array.");
    case Mismatch::Range:
      throw MismatchError<ArgumentOverflowError>(
          reason(items_of(argument), ", which is outside its range of ",
                 range_of(parameter.element.dtype)),
          "Pass a value in that range, or widen the parameter.");
    default:
      break;
  }
  if (is_value_error(argument)) throw ValueError(reason(), kind_remedy(parameter, argument));
  throw MismatchError<ArgumentTypeError>(reason(), kind_remedy(parameter, argument));
}

void refuse_object(const std::string& where, const Argument& argument) {
  const std::string& remedy = argument.refusal().remedy;
  const std::string message =
      cat(where, ": got ", argument.describe(), ".\n",
          remedy.empty() ? "Pass an array, a number, a tuple or a struct." : remedy);
  if (is_value_error(argument)) throw ArgumentValueError(message);
  throw ArgumentTypeError(message);
}

}  // namespace kernlet::detail
