#include "base/digest.h"

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace kernlet::detail {
namespace {

static_assert(std::endian::native == std::endian::little);

using State = std::array<std::uint64_t, 8>;
constexpr std::size_t kBlock = 128;

constexpr State kInitial = {0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b,
                            0xa54ff53a5f1d36f1, 0x510e527fade682d1, 0x9b05688c2b3e6c1f,
                            0x1f83d9abfb41bd6b, 0x5be0cd19137e2179};

/// The order in which each round takes the block's words, one digit each from the left.
constexpr std::uint64_t kOrders[] = {0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194,
                                     0x7931dcbe265a40f8, 0x905724afe1bc683d, 0x2c6a0b834d75fe19,
                                     0xc51fed4a0763928b, 0xdb7ec13950f4862a, 0x6fe9b308c2d714a5,
                                     0xa2847615fb9e3cd0};

void absorb(State& state, const char* block, std::uint64_t bytes_so_far, bool last) {
  std::uint64_t words[16];
  std::memcpy(words, block, kBlock);
  std::uint64_t v[16];
  for (int i = 0; i < 8; ++i) {
    v[i] = state[i];
    v[i + 8] = kInitial[i];
  }
  v[12] ^= bytes_so_far;
  if (last) v[14] = ~v[14];
#pragma GCC unroll 12
  for (int round = 0; round < 12; ++round) {
#pragma GCC unroll 16
    for (int step = 0; step < 16; ++step) {
      // Two steps for each column, then two for each diagonal.
      const int column = step / 2 % 4;
      const int slant = step / 8;
      std::uint64_t& a = v[column];
      std::uint64_t& b = v[4 + (column + slant) % 4];
      std::uint64_t& c = v[8 + (column + 2 * slant) % 4];
      std::uint64_t& d = v[12 + (column + 3 * slant) % 4];
      a += b + words[kOrders[round % 10] >> (60 - 4 * step) & 15];
      d = std::rotr(d ^ a, step % 2 == 0 ? 32 : 16);
      c += d;
      b = std::rotr(b ^ c, step % 2 == 0 ? 24 : 63);
    }
  }
  for (int i = 0; i < 8; ++i) state[i] ^= v[i] ^ v[i + 8];
}

}  // namespace

std::string digest(std::string_view bytes) {
  State state = kInitial;
  state[0] ^= 0x01010000 | kDigestSize / 2;
  std::size_t done = 0;
  for (; bytes.size() - done > kBlock; done += kBlock)
    absorb(state, &bytes[done], done + kBlock, false);
  char tail[kBlock] = {};
  bytes.copy(tail, kBlock, done);
  absorb(state, tail, bytes.size(), true);

  std::string text(kDigestSize, '0');
  for (std::size_t i = 0; i < kDigestSize; ++i)
    text[i] = "0123456789abcdef"[state[i / 16] >> 4 * (i % 16 ^ 1) & 15];
  return text;
}

}  // namespace kernlet::detail
