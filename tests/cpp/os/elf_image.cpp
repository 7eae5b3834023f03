#include "os/elf_image.h"

#include <random>

#include "cpp/support.h"

namespace kernlet::test {

TEST(ElfImage, ReadsAVariableAndSurvivesDamage) {
  const Kernel kernel(
      R"(__device__ char word[] = "hello"; __global__ void k(char* x) { *x = word[*x]; })", "k");
  const std::string image(kernel.compile({}, "sm_80")->binary());
  EXPECT_EQ(detail::elf_symbol_bytes(image, "word"), std::string("hello") + '\0');
  EXPECT_FALSE(detail::elf_symbol_bytes(image, "wor"));

  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    std::string damaged = image.substr(0, trial % 4 ? image.size() : 1 + random() % image.size());
    for (int i = 0; i < 20; ++i) damaged[random() % damaged.size()] = static_cast<char>(random());
    const std::string_view bytes = detail::elf_symbol_bytes(damaged, "word").value_or(damaged);
    ASSERT_GE(bytes.data(), damaged.data());
    ASSERT_LE(bytes.data() + bytes.size(), damaged.data() + damaged.size());
  }
}

}  // namespace kernlet::test
