#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <type_traits>

namespace kernlet {

enum class DType : std::uint8_t {
  Bool,
  Int8,
  Int16,
  Int32,
  Int64,
  Uint8,
  Uint16,
  Uint32,
  Uint64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  Float8E4M3FN,
  Float8E5M2,
  Complex64,
  Complex128,
  Float8E8M0FNU,   ///< Arrays only.
  Float4E2M1FNx2,  ///< Arrays only: two values to a byte, the first in the low bits.
  Record,          ///< A struct. The array gives the item size.
  Other,           ///< Has no C++ counterpart; only void* takes it.
};

constexpr bool is_signed_integer(DType t) { return t >= DType::Int8 && t <= DType::Int64; }
constexpr bool is_unsigned_integer(DType t) { return t >= DType::Uint8 && t <= DType::Uint64; }
/// True for Bool too.
constexpr bool is_integral(DType t) { return t <= DType::Uint64; }
constexpr bool is_real_float(DType t) { return t >= DType::Float16 && t <= DType::Float8E5M2; }
constexpr bool is_complex(DType t) { return t == DType::Complex64 || t == DType::Complex128; }
/// Whether a Scalar can have this dtype.
constexpr bool is_number(DType t) { return t <= DType::Complex128; }

/// Bytes per item; 0 for Record and Other.
constexpr std::uint32_t size_of(DType dtype) {
  constexpr std::uint8_t kSizes[] = {1, 1, 2, 4, 8, 1,  2, 4, 8, 2, 2,
                                     4, 8, 1, 1, 8, 16, 1, 1, 0, 0};
  return kSizes[static_cast<std::size_t>(dtype)];
}

/// The name that NumPy, ml_dtypes and torch use, such as "float32".
std::string_view name_of(DType dtype);
std::optional<DType> dtype_named(std::string_view name);

/// The dtype of a C++ type. Every class other than std::complex is a Record.
template <class T>
constexpr DType dtype_of() {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<U, bool>) {
    return DType::Bool;
  } else if constexpr (std::is_enum_v<U>) {
    return dtype_of<std::underlying_type_t<U>>();
  } else if constexpr (std::is_integral_v<U> && sizeof(U) <= 8) {
    constexpr int kStep = (sizeof(U) > 1) + (sizeof(U) > 2) + (sizeof(U) > 4);
    constexpr DType kFirst = std::is_signed_v<U> ? DType::Int8 : DType::Uint8;
    return static_cast<DType>(static_cast<int>(kFirst) + kStep);
  } else if constexpr (std::is_same_v<U, float>) {
    return DType::Float32;
  } else if constexpr (std::is_same_v<U, double>) {
    return DType::Float64;
  } else if constexpr (std::is_same_v<U, std::complex<float>>) {
    return DType::Complex64;
  } else if constexpr (std::is_same_v<U, std::complex<double>>) {
    return DType::Complex128;
  } else {
    return std::is_class_v<U> ? DType::Record : DType::Other;
  }
}

/// The dtype of the fields of a struct that is laid out as float3 and its kin are; else Other.
template <class T>
constexpr DType field_dtype_of() {
  if constexpr (requires { requires std::is_member_object_pointer_v<decltype(&T::x)>; }) {
    using Field = decltype(T::x);
    constexpr std::size_t kCount =
        1 + (requires { requires std::is_same_v<decltype(T::y), Field>; }) + (requires {
          requires std::is_same_v<decltype(T::z), Field>;
        }) + (requires { requires std::is_same_v<decltype(T::w), Field>; });
    if constexpr (std::is_arithmetic_v<Field>) {
      if (sizeof(T) == kCount * sizeof(Field)) return dtype_of<Field>();
    }
  }
  return DType::Other;
}

}  // namespace kernlet
