#include "compile/signature/type_names.h"
#include "cpp/support.h"

namespace kernlet::test {

TEST(TypeNames, HaveOneSpelling) {
  using detail::canonical_type;
  EXPECT_EQ(canonical_type("const float *__restrict__"), "const float*");
  EXPECT_EQ(canonical_type("long long unsigned int"), "unsigned long long");
  EXPECT_EQ(canonical_type("signed long long"), "long long");
  EXPECT_EQ(canonical_type("signed char *const *"), "signed char* const*");
  EXPECT_EQ(canonical_type("A<B<short int,2> >"), "A<B<short, 2>>");
  EXPECT_EQ(canonical_type("cuda::std::__4::complex<float>"), "cuda::std::complex<float>");
}

TEST(Signature, ComesFromTheCompiler) {
  const Kernel kernel(R"(
    struct Pair { char a; double b; };
    struct Hidden;
    enum class Mode : unsigned char { Fast };
    typedef const float4* Input;
    __global__ void k(Input a, Pair* b, Hidden* c, Mode d, const volatile int (*e)[3], void* f) {})",
                      "k");
  const auto compiled = kernel.compile({}, "sm_90a");
  const std::vector<Parameter>& p = compiled->signature().parameters;
  ASSERT_EQ(p.size(), 6U);
  EXPECT_EQ(p[0].type, "const float4*");
  EXPECT_TRUE(p[0].is_const);
  EXPECT_EQ(p[0].element.lanes, 4);
  EXPECT_EQ(p[0].element.alignment, 16U);
  EXPECT_EQ(p[1].element.kind, Element::Kind::Struct);
  EXPECT_EQ(p[1].element.size, 16U);
  EXPECT_FALSE(p[1].is_const);
  EXPECT_EQ(p[2].element.kind, Element::Kind::Opaque);
  EXPECT_EQ(p[3].element.dtype, DType::Uint8);
  EXPECT_EQ(p[4].element.dtype, DType::Int32);
  EXPECT_TRUE(p[4].is_const);
  EXPECT_EQ(p[5].element.kind, Element::Kind::Void);
}

TEST(Signature, AnUnreadableDescriptionIsAnError) {
  EXPECT_THROW(Signature::parse(""), Error);
  EXPECT_THROW(Signature::parse("(P\t1\n"), Error);
}

}  // namespace kernlet::test
