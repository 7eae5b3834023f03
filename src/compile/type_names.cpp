#include "compile/type_names.h"

#include <algorithm>

#include "base/text.h"

namespace kernlet::detail {
namespace {

struct Known {
  std::string_view name;
  DType dtype;
  std::uint8_t lanes = 1;
};

constexpr Known kStructs[] = {
    {"__half", DType::Float16},
    {"__half2", DType::Float16, 2},
    {"__nv_bfloat16", DType::BFloat16},
    {"__nv_bfloat162", DType::BFloat16, 2},
    {"__nv_fp8_e4m3", DType::Float8E4M3FN},
    {"__nv_fp8x2_e4m3", DType::Float8E4M3FN, 2},
    {"__nv_fp8x4_e4m3", DType::Float8E4M3FN, 4},
    {"__nv_fp8_e5m2", DType::Float8E5M2},
    {"__nv_fp8x2_e5m2", DType::Float8E5M2, 2},
    {"__nv_fp8x4_e5m2", DType::Float8E5M2, 4},
    {"__nv_fp8_e8m0", DType::Float8E8M0FNU},
    {"__nv_fp4x2_e2m1", DType::Float4E2M1FNx2},
    {"__nv_fp4x4_e2m1", DType::Float4E2M1FNx2, 2},
    {"cuda::std::complex<float>", DType::Complex64},
    {"cuda::std::complex<double>", DType::Complex128},
    {"std::complex<float>", DType::Complex64},
    {"std::complex<double>", DType::Complex128},
    {"cutlass::half_t", DType::Float16},
    {"cutlass::bfloat16_t", DType::BFloat16},
    {"cutlass::float_e4m3_t", DType::Float8E4M3FN},
    {"cutlass::float_e5m2_t", DType::Float8E5M2},
    {"dim3", DType::Uint32, 3},
};

// The stems of float4 and its kin.
constexpr Known kVectorStems[] = {
    {"char", DType::Int8},     {"uchar", DType::Uint8},      {"short", DType::Int16},
    {"ushort", DType::Uint16}, {"int", DType::Int32},        {"uint", DType::Uint32},
    {"long", DType::Int64},    {"ulong", DType::Uint64},     {"longlong", DType::Int64},
    {"float", DType::Float32}, {"ulonglong", DType::Uint64}, {"double", DType::Float64},
};

bool is_integer_word(std::string_view word) {
  return word == "signed" || word == "unsigned" || word == "short" || word == "long" ||
         word == "int" || word == "char";
}

std::string integer_type(const std::vector<std::string_view>& words) {
  const auto count = [&](std::string_view word) { return std::ranges::count(words, word); };
  const std::string_view sign = count("unsigned") ? "unsigned " : "";
  if (count("char")) return cat(count("signed") ? "signed " : sign, "char");
  if (count("short")) return cat(sign, "short");
  if (count("long")) return cat(sign, count("long") == 2 ? "long long" : "long");
  return cat(sign, "int");
}

std::vector<std::string_view> tokens_of(std::string_view text) {
  std::vector<std::string_view> tokens;
  for (text = trim(text); !text.empty(); text = trim(text.substr(tokens.back().size()))) {
    const auto word = std::ranges::find_if_not(text, is_identifier_char) - text.begin();
    tokens.push_back(text.substr(0, std::max<std::size_t>(word, 1)));
  }
  return tokens;
}

}  // namespace

std::string canonical_type(std::string_view printed) {
  const std::vector<std::string_view> tokens = tokens_of(printed);
  std::string type;
  for (auto it = tokens.begin(); it != tokens.end();) {
    const auto end = std::find_if_not(it, tokens.end(), is_integer_word);
    const std::string token = end == it ? std::string(*it) : integer_type({it, end});
    it = std::max(end, it + 1);
    if (token == "__restrict__" || token == "__restrict") continue;
    const char last = type.empty() ? ' ' : type.back();
    if (last == ',' ||
        (is_identifier_char(token[0]) && (is_identifier_char(last) || last == '*'))) {
      type += ' ';
    }
    type += token;
  }
  // libcu++ keeps its types in an inline namespace named for its ABI: cuda::std::__4::complex.
  constexpr std::string_view kInline = "cuda::std::__";
  for (std::size_t at = type.find(kInline); at != std::string::npos;
       at = type.find(kInline, at + 1)) {
    const std::size_t digits = at + kInline.size();
    const std::size_t after = type.find_first_not_of("0123456789", digits);
    if (after != digits && after != std::string::npos && type.compare(after, 2, "::") == 0) {
      type.erase(digits - 2, after - digits + 4);
    }
  }
  return type;
}

void recognise_struct(Element& element) {
  const auto adopt = [&](DType dtype, std::uint8_t lanes, bool vector) {
    // A user's own type may have one of these names.
    if (element.size != size_of(dtype) * lanes) return;
    element.kind = vector ? Element::Kind::Vector : Element::Kind::Number;
    element.dtype = dtype;
    element.lanes = lanes;
  };
  std::string_view name = element.name;
  for (const Known& known : kStructs) {
    if (name == known.name) adopt(known.dtype, known.lanes, known.lanes > 1);
  }
  if (name.ends_with("4_16a") || name.ends_with("4_32a")) name.remove_suffix(4);
  if (name.empty() || name.back() < '1' || name.back() > '4') return;
  for (const Known& stem : kVectorStems) {
    if (name.substr(0, name.size() - 1) != stem.name) continue;
    adopt(stem.dtype, static_cast<std::uint8_t>(name.back() - '0'), true);
  }
}

}  // namespace kernlet::detail
