#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>

#include "kernlet/base/arithmetic.h"
#include "kernlet/base/array_view.h"
#include "kernlet/base/scalar.h"
#include "kernlet/cuda/tensor_map.h"

namespace kernlet {

namespace detail {
class Binding;
}

/// An unchecked pointer: the one way round the dtype and layout checks.
struct Pointer {
  explicit Pointer(const void* target) : address(target), array(nullptr) {}
  /// The array still decides the device and the stream.
  explicit Pointer(const ArrayView& view) : address(view.data()), array(&view) {}

  const void* address;
  const ArrayView* array;
};

/// Why an object of another language cannot be any argument. The launch reports it, with the
/// position and the parameter's type.
struct Refusal {
  bool is_type_error = true;    ///< Else it is a value error.
  std::string got;              ///< "a sparse torch.Tensor"
  std::string remedy;           ///< Whole sentences; empty if the parameter's type says it all.
  bool is_placeholder = false;  ///< Internal: a trace takes it after all.
};

/// One argument of a launch. Like a string_view it refers to what it was made from, so make it in
/// the call. Numbers are the exception: it holds them.
class Argument {
 public:
  enum class Kind : std::uint8_t {
    Array,
    Null,
    Unchecked,
    Number,
    HugeInteger,
    Tuple,
    Bytes,
    Refused
  };

  /// An integer beyond 64 bits, which only a floating-point parameter can take.
  struct HugeInteger {
    double nearest;  ///< Infinite if a double cannot hold it.
    double odd;      ///< Rounded to odd instead, so that it can be rounded again.
  };

  /// Uninitialised.
  Argument() {}  // NOLINT(modernize-use-equals-default): "= default" would zero it on hot paths
  Argument(std::nullptr_t, const char* origin = "nullptr") : Argument(Kind::Null, origin) {
    address_ = nullptr;
  }
  Argument(const ArrayView& array) : traits_(array.traits_), array_(&array) {}
  Argument(const ArrayView& array, const char* origin)
      : traits_(array.traits_ | detail::traits::kHasOrigin), array_(&array), origin_(origin) {}
  Argument(Pointer pointer, const char* origin = "Pointer") : Argument(Kind::Unchecked, origin) {
    array_ = pointer.array;
    address_ = pointer.address;
  }
  Argument(Scalar number, const char* origin = "number") : Argument(Kind::Number, origin) {
    number_ = number;
    set_type_code(kTyped + static_cast<int>(number.dtype()));
  }
  template <class T>
    requires(is_number(dtype_of<T>()))
  Argument(T number) : Argument(Scalar(number)) {}
  Argument(HugeInteger number, const char* origin) : Argument(Kind::HugeInteger, origin) {
    huge_ = number;
  }
  /// `array` stands in for the map's own, if its stream has changed since.
  Argument(const TensorMap& map, const ArrayView* array = nullptr)
      : Argument(bytes(map.bytes(), "TensorMap")) {
    array_ = array ? array : &map.array();
  }
  explicit Argument(const Refusal& refusal) : Argument(Kind::Refused, "") { refusal_ = &refusal; }

  /// A number with no type of its own, as Python's are.
  static Argument literal(Scalar number, const char* origin) {
    Argument argument(number, origin);
    argument.set_type_code(kLiteral + static_cast<int>(literal_dtype(number)));
    return argument;
  }

  /// Numbers for a vector type such as float3, or arrays for a table of pointers such as
  /// const float* const*.
  static Argument tuple(std::span<const Argument> items, const char* origin = "tuple") {
    Argument argument(Kind::Tuple, origin);
    argument.range_ = {items.data(), items.size()};
    if (const ArrayView* first = argument.first_array())
      argument.set_type_code(kTables + static_cast<int>(first->dtype()));
    return argument;
  }

  /// For a struct of exactly this size. With `fields`, as in ArrayView::set_field_dtype(), it also
  /// fits a vector type.
  static Argument bytes(std::span<const std::byte> bytes, const char* origin = "struct",
                        DType fields = DType::Other) {
    Argument argument(Kind::Bytes, origin);
    argument.traits_ = detail::traits::with_fields(argument.traits_, fields);
    argument.range_ = {bytes.data(), bytes.size()};
    return argument;
  }

  /// The bytes of `value`, for a struct parameter. Only the size can be checked.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  static Argument by_value(const T& value) {
    return bytes(std::as_bytes(std::span(&value, 1)), "struct", field_dtype_of<T>());
  }

  /// Differs between arguments that could make a template deduce different types.
  std::uint8_t type_code() const { return static_cast<std::uint8_t>(traits_); }
  Kind kind() const { return static_cast<Kind>(traits_ >> detail::traits::kKindShift & 0xff); }
  /// What messages call the object, such as "torch.Tensor".
  const char* origin() const {
    return (traits_ & detail::traits::kHasOrigin) != 0 ? origin_ : "array";
  }
  bool is_literal() const { return kind() == Kind::Number && type_code() >= kLiteral; }

  /// Null unless this is an array, or a Pointer or TensorMap made from one.
  const ArrayView* array() const { return array_; }
  /// Null unless this is a tuple with an array among its items.
  const ArrayView* first_array() const {
    for (const Argument& item : kind() == Kind::Tuple ? items() : std::span<const Argument>{}) {
      if (item.kind() == Kind::Array) return item.array();
    }
    return nullptr;
  }
  /// Of an array of structs, or of a struct.
  DType field_dtype() const { return detail::traits::fields_of(traits_); }
  // Each of these is valid for its own kind alone.
  /// Of Null, Array and Unchecked: where the pointer to pass is stored.
  const void* stored_pointer() const { return kind() == Kind::Array ? array_address() : &address_; }
  const Scalar& number() const { return number_; }
  const HugeInteger& huge_integer() const { return huge_; }
  std::span<const Argument> items() const {
    return {static_cast<const Argument*>(range_.first), range_.size};
  }
  std::span<const std::byte> bytes() const {
    return {static_cast<const std::byte*>(range_.first), range_.size};
  }
  const Refusal& refusal() const { return *refusal_; }

  /// "a float64 torch.Tensor of shape (3,)"
  std::string describe() const;

 private:
  struct Range {
    const void* first;
    std::size_t size;
  };

  // Type codes. Those of arrays come before these.
  static constexpr int kTyped = 64;
  static constexpr int kLiteral = 96;
  static constexpr int kOtherKinds = 128;
  static constexpr int kTables = 160;

  Argument(Kind kind, const char* origin)
      : traits_(static_cast<std::uint64_t>(kind) << detail::traits::kKindShift |
                detail::traits::kHasOrigin | (kOtherKinds + static_cast<int>(kind))),
        array_(nullptr),
        origin_(origin) {}

  void set_type_code(int code) { traits_ = (traits_ & ~detail::traits::kTypeCode) | code; }

  // For arrays, what a launch's mask check reads.
  friend class detail::Binding;
  static constexpr std::uintptr_t kNoStream = ArrayView::kNoStream;
  std::uint64_t traits() const { return traits_; }
  std::uintptr_t stream_tag() const { return array_->stream_tag_; }
  const void* array_address() const { return &array_->data_; }

  std::uint64_t traits_;
  const ArrayView* array_;
  const char* origin_;
  union {
    const void* address_;
    Scalar number_;
    HugeInteger huge_;
    Range range_;
    const Refusal* refusal_;
  };
};

using Arguments = std::span<const Argument>;

namespace detail {
/// The positions of the arguments that a call may write through. The callee keeps the list.
using WrittenArguments = std::span<const std::uint32_t>;

template <class Visit>
void for_each_array_in(Arguments items, std::size_t position, const Visit& visit) {
  for (const Argument& item : items) {
    if (item.array()) visit(position, item);
    if (item.kind() == Argument::Kind::Tuple) for_each_array_in(item.items(), position, visit);
  }
}

/// Calls `visit(position, argument)` for each argument, or item within a tuple, that has an array.
template <class Visit>
void for_each_array(Arguments arguments, const Visit& visit) {
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (arguments[i].array()) {
      visit(i, arguments[i]);
    } else if (arguments[i].kind() == Argument::Kind::Tuple) {
      for_each_array_in(arguments[i].items(), i, visit);
    }
  }
}
}  // namespace detail

}  // namespace kernlet
