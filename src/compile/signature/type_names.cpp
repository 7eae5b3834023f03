#include "compile/signature/type_names.h"

#include <algorithm>
#include <optional>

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

struct Spelling {
  DType dtype;
  std::string_view type;
  std::string_view header{};
};

// The first for each dtype is the one that is deduced.
constexpr Spelling kSpellings[] = {
    {DType::Bool, "bool"},
    {DType::Int8, "signed char"},
    {DType::Int8, "char"},
    {DType::Int16, "short"},
    {DType::Int32, "int"},
    {DType::Int64, "long long"},
    {DType::Int64, "long"},
    {DType::Uint8, "unsigned char"},
    {DType::Uint16, "unsigned short"},
    {DType::Uint32, "unsigned int"},
    {DType::Uint64, "unsigned long long"},
    {DType::Uint64, "unsigned long"},
    {DType::Float32, "float"},
    {DType::Float64, "double"},
    {DType::Float16, "__half", "cuda_fp16.h"},
    {DType::BFloat16, "__nv_bfloat16", "cuda_bf16.h"},
    {DType::Float8E4M3FN, "__nv_fp8_e4m3", "cuda_fp8.h"},
    {DType::Float8E5M2, "__nv_fp8_e5m2", "cuda_fp8.h"},
    {DType::Float8E8M0FNU, "__nv_fp8_e8m0", "cuda_fp8.h"},
    {DType::Float4E2M1FNx2, "__nv_fp4x2_e2m1", "cuda_fp4.h"},
    {DType::Complex64, "cuda::std::complex<float>", "cuda/std/complex"},
    {DType::Complex128, "cuda::std::complex<double>", "cuda/std/complex"},
};

/// The kind, dtype and lanes of one of CUDA's or CUTLASS's number and vector types.
std::optional<Element> known_struct(std::string_view name) {
  const auto element = [](DType dtype, int lanes, bool vector) {
    return Element{.kind = vector ? Element::Kind::Vector : Element::Kind::Number,
                   .dtype = dtype,
                   .lanes = static_cast<std::uint8_t>(lanes),
                   .size = size_of(dtype) * lanes,
                   .name = {}};
  };
  for (const Known& known : kStructs) {
    if (name == known.name) return element(known.dtype, known.lanes, known.lanes > 1);
  }
  if (name.ends_with("4_16a") || name.ends_with("4_32a")) name.remove_suffix(4);
  if (name.empty() || name.back() < '1' || name.back() > '4') return std::nullopt;
  for (const Known& stem : kVectorStems) {
    if (name.substr(0, name.size() - 1) == stem.name)
      return element(stem.dtype, name.back() - '0', true);
  }
  return std::nullopt;
}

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
    type += token == "__nv_bool" ? "bool" : token;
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
  const std::optional<Element> known = known_struct(element.name);
  // A user's own type may have one of these names.
  if (!known || known->size != element.size) return;
  element.kind = known->kind;
  element.dtype = known->dtype;
  element.lanes = known->lanes;
}

Element element_named(std::string name) {
  Element element = known_struct(name).value_or(Element{});
  if (const auto* builtin = std::ranges::find(kSpellings, name, &Spelling::type);
      builtin != std::end(kSpellings)) {
    element = {.kind = Element::Kind::Number,
               .dtype = builtin->dtype,
               .size = size_of(builtin->dtype),
               .name = {}};
  }
  if (name == "void") element.kind = Element::Kind::Void;
  if (element.size > 0) {
    element.alignment = element.lanes == 3
                            ? size_of(element.dtype)
                            : std::min(element.size, name.ends_with("_32a") ? 32U : 16U);
  }
  element.name = std::move(name);
  return element;
}

std::string_view cpp_type(DType dtype) {
  const auto* found = std::ranges::find(kSpellings, dtype, &Spelling::dtype);
  return found == std::end(kSpellings) ? "" : found->type;
}

std::vector<std::string_view> headers_for(std::string_view text) {
  std::vector<std::string_view> headers;
  for (const Spelling& spelling : kSpellings) {
    if (!spelling.header.empty() && contains(text, spelling.type))
      headers.push_back(spelling.header);
  }
  for (const std::string_view token : tokens_of(text)) {
    if (token == "half") headers.emplace_back("cuda_fp16.h");
    if (token == "nv_bfloat16") headers.emplace_back("cuda_bf16.h");
    if (token.ends_with("_t") && (token.starts_with("int") || token.starts_with("uint")))
      headers.emplace_back("stdint.h");
  }
  return headers;
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> parts;
  if (trim(text).empty()) return parts;
  int round = 0;
  int angle = 0;
  std::size_t start = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    round += (text[i] == '(' || text[i] == '{') - (text[i] == ')' || text[i] == '}');
    if (round == 0) angle += (text[i] == '<') - (text[i] == '>');
    if (text[i] != ',' || round != 0 || angle != 0) continue;
    parts.emplace_back(trim(text.substr(start, i - start)));
    start = i + 1;
  }
  parts.emplace_back(trim(text.substr(start)));
  return parts;
}

std::size_t opening_parenthesis(std::string_view text) {
  if (!text.ends_with(')')) return std::string_view::npos;
  int depth = 0;
  for (std::size_t i = text.size(); i-- > 0;) {
    depth += (text[i] == ')') - (text[i] == '(');
    if (depth == 0) return i;
  }
  return std::string_view::npos;
}

}  // namespace kernlet::detail
