// Makes the compiler write out a kernel's parameter types as a constant, which
// src/compile/signature.cpp reads back from the binary.
//
// Every name here starts with Kl or kl_, because the user's macros (T, N, size) are in force.
// It includes nothing, since <type_traits> alone takes NVRTC longer than a small kernel does.
#pragma once

#ifdef KERNLET_CPU
#define KERNLET_KEPT __attribute__((used))
#else
#define KERNLET_KEPT __device__
#endif

// Apart from the probe's own types, whose namespace g++ would otherwise leave out of the name.
namespace kernlet_names {
template <class KlT>
constexpr const char* kl_name() {
  return __PRETTY_FUNCTION__;
}
}  // namespace kernlet_names

namespace kernlet {
template <class KlT, int KlRank>
class View;
}

namespace kernlet_probe {

// Stands for a template argument that is still to be deduced.
template <int KlIndex>
struct KlHole {};

struct KlNever {};

// Has a type only if its second argument names exactly one function.
template <class KlD, class KlR, class... KlTs>
constexpr auto kl_pick(KlD /*defers*/, KlR (*kl_function)(KlTs...)) -> KlR (*)(KlTs...) {
  return kl_function;
}

template <class KlT>
KlT kl_value();

template <class KlA, class KlB>
struct KlSame {};
template <class KlA>
struct KlSame<KlA, KlA> {
  using KlType = int;
};

// Converts to KlT and to nothing else. KlD only defers the question.
template <class KlT, class KlD>
struct KlOnly {
  template <class KlU, typename KlSame<KlT, KlU>::KlType = 0>
  operator KlU() const;
};

// What is built when a name turns out to be no single kernel.
template <class KlT>
__global__ void kl_nothing() {}

// 'b'ool, 'i'nteger, 'u'nsigned, 'f'loat, 'v'oid, 'p'ointer, or 's'truct for the rest.
template <class KlT, bool = __is_enum(KlT)>
struct KlClass {
  static constexpr char kl_get() { return 's'; }
};
template <class KlT>
struct KlClass<KlT, true> : KlClass<__underlying_type(KlT)> {};
template <class KlT>
struct KlClass<KlT*, false> {
  static constexpr char kl_get() { return 'p'; }
};

#define KERNLET_CLASS(kl_type, kl_letter)                \
  template <>                                            \
  struct KlClass<kl_type, false> {                       \
    static constexpr char kl_get() { return kl_letter; } \
  };
KERNLET_CLASS(void, 'v')
KERNLET_CLASS(bool, 'b')
KERNLET_CLASS(char, static_cast<char>(-1) < 0 ? 'i' : 'u')
KERNLET_CLASS(signed char, 'i')
KERNLET_CLASS(short, 'i')
KERNLET_CLASS(int, 'i')
KERNLET_CLASS(long, 'i')
KERNLET_CLASS(long long, 'i')
KERNLET_CLASS(unsigned char, 'u')
KERNLET_CLASS(unsigned short, 'u')
KERNLET_CLASS(unsigned, 'u')
KERNLET_CLASS(unsigned long, 'u')
KERNLET_CLASS(unsigned long long, 'u')
KERNLET_CLASS(char16_t, 'u')
KERNLET_CLASS(char32_t, 'u')
KERNLET_CLASS(float, 'f')
KERNLET_CLASS(double, 'f')
#undef KERNLET_CLASS

// A type without its qualifiers and array extents.
template <class KlT, bool KlConst = false>
struct KlBare {
  using KlType = KlT;
  enum : bool { kl_const = KlConst };
};
template <class KlT, bool KlConst>
struct KlBare<const KlT, KlConst> : KlBare<KlT, true> {};
template <class KlT, bool KlConst>
struct KlBare<volatile KlT, KlConst> : KlBare<KlT, KlConst> {};
template <class KlT, bool KlConst>
struct KlBare<const volatile KlT, KlConst> : KlBare<KlT, true> {};

template <class KlT>
struct KlItem : KlBare<KlT> {};
template <class KlT, decltype(sizeof(0)) KlN>
struct KlItem<KlT[KlN]> : KlItem<KlT> {};

// A 'V'alue, a 'P'ointer or a vie'W', and the type of its items.
template <class KlT>
struct KlShape : KlBare<KlT> {
  enum : int { kl_kind = 'V', kl_rank = 0, kl_size = sizeof(KlT), kl_alignment = alignof(KlT) };
};
template <class KlT>
struct KlShape<KlT*> : KlItem<KlT> {
  enum : int { kl_kind = 'P', kl_rank = 0, kl_size = sizeof(KlT*), kl_alignment = alignof(KlT*) };
};
template <class KlT>
struct KlShape<KlT* __restrict__> : KlShape<KlT*> {};
template <class KlT>
struct KlShape<KlT&> : KlShape<KlT*> {};

template <class KlT, int KlRank>
struct KlShape<kernlet::View<KlT, KlRank>> : KlBare<KlT> {
  enum : int {
    kl_kind = 'W',
    kl_rank = KlRank,
    kl_size = sizeof(kernlet::View<KlT, KlRank>),
    kl_alignment = 8
  };
};

// Counts the characters when it has nowhere to put them.
struct KlWriter {
  char* kl_out = nullptr;
  int kl_length = 0;

  constexpr void kl_char(char kl_c) {
    if (kl_out) kl_out[kl_length] = kl_c;
    ++kl_length;
  }
  constexpr void kl_digits(unsigned long long kl_n) {
    if (kl_n >= 10) kl_digits(kl_n / 10);
    kl_char(static_cast<char>('0' + kl_n % 10));
  }
  constexpr void kl_number(unsigned long long kl_n) {
    kl_digits(kl_n);
    kl_char('\t');
  }
  constexpr void kl_letter(int kl_c) {
    kl_char(static_cast<char>(kl_c));
    kl_char('\t');
  }
  // Copies the type from a function's name: "... [with KlT = float]".
  constexpr void kl_type(const char* kl_pretty) {
    while (*kl_pretty != '=') ++kl_pretty;
    for (kl_pretty += 2; kl_pretty[1]; ++kl_pretty) kl_char(*kl_pretty);
    kl_char('\t');
  }
};

using kernlet_names::kl_name;

// void and incomplete types have size 0.
template <class KlT, decltype(sizeof(0)) = sizeof(KlT[1])>
constexpr void kl_layout(KlWriter& kl_w, int /*preferred*/) {
  kl_w.kl_number(sizeof(KlT));
  kl_w.kl_number(alignof(KlT));
}
template <class KlT>
constexpr void kl_layout(KlWriter& kl_w, long /*fallback*/) {
  kl_w.kl_number(0);
  kl_w.kl_number(1);
}

template <class KlT>
constexpr bool kl_is_pointer = false;
template <class KlT>
constexpr bool kl_is_pointer<KlT*> = true;
template <class KlT>
constexpr bool kl_is_pointer<KlT* __restrict__> = true;

// One line, of tab-ended fields: kind, const, rank, size, alignment, type; then the item's class,
// size, alignment and type. For a pointer to pointers, their fields follow in the same line.
template <class KlT>
constexpr void kl_parameter(KlWriter& kl_w) {
  using KlS = KlShape<KlT>;
  using KlElement = typename KlS::KlType;
  kl_w.kl_letter(KlS::kl_kind);
  kl_w.kl_number(KlS::kl_const);
  kl_w.kl_number(KlS::kl_rank);
  kl_w.kl_number(KlS::kl_size);
  kl_w.kl_number(KlS::kl_alignment);
  kl_w.kl_type(kl_name<KlT>());
  kl_w.kl_letter(KlClass<KlElement>::kl_get());
  kl_layout<KlElement>(kl_w, 0);
  kl_w.kl_type(kl_name<KlElement>());
  if constexpr (KlS::kl_kind == 'P' && kl_is_pointer<KlElement>) {
    kl_parameter<KlElement>(kl_w);
  } else {
    kl_w.kl_char('\n');
  }
}

template <class KlR, class... KlTs>
constexpr int kl_write(char* kl_out, KlR (* /*kernel*/)(KlTs...)) {
  KlWriter kl_w{kl_out};
  kl_w.kl_char('(');
  // A braced list, unlike a fold, has no limit on its length.
  const int kl_in_order[] = {0, (kl_parameter<KlTs>(kl_w), 0)...};
  return kl_w.kl_length + kl_in_order[0];
}

constexpr int kl_write(char* kl_out, KlNever* /*no_kernel*/) {
  if (kl_out) *kl_out = '-';
  return 1;
}

template <int KlN>
struct KlText {
  char kl_chars[KlN];
};

template <class KlKernel>
constexpr auto kl_describe() {
  KlText<kl_write(nullptr, KlKernel{})> kl_text{};
  kl_write(kl_text.kl_chars, KlKernel{});
  return kl_text;
}

}  // namespace kernlet_probe
