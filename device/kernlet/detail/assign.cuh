// The kernels behind a sequence's zero_, fill_ and copy_.
#pragma once

namespace kernlet::detail {

/// Walks two arrays together. The innermost axis comes first, and strides count bytes.
struct Walk {
  static constexpr int kMostAxes = 9;
  long long sizes[kMostAxes];
  long long to_strides[kMostAxes];
  long long from_strides[kMostAxes];
  long long count;
  int rank;
};

/// One item's bytes, repeated to fill it.
struct alignas(16) Pattern {
  unsigned long long low, high;
};

#ifdef __CUDACC__

template <class Visit>
__device__ void for_each_item(char* to, const char* from, const Walk& walk, Visit visit) {
  const long long step = 1LL * gridDim.x * blockDim.x;
  for (long long item = 1LL * blockIdx.x * blockDim.x + threadIdx.x; item < walk.count;
       item += step) {
    long long rest = item;
    long long to_offset = 0;
    long long from_offset = 0;
    for (int axis = 0; axis < walk.rank; ++axis) {
      const long long next = axis + 1 < walk.rank ? rest / walk.sizes[axis] : 0;
      to_offset += (rest - next * walk.sizes[axis]) * walk.to_strides[axis];
      from_offset += (rest - next * walk.sizes[axis]) * walk.from_strides[axis];
      rest = next;
    }
    visit(to + to_offset, from + from_offset);
  }
}

template <class Word>
__device__ void move_words(char* to, const char* from, const Walk& walk) {
  for_each_item(to, from, walk, [](char* target, const char* source) {
    *reinterpret_cast<Word*>(target) = *reinterpret_cast<const Word*>(source);
  });
}

/// Copies words of `word_bytes`; or with no `from`, copies from the pattern. The size is a
/// parameter so that an array at a new alignment needs no new kernel.
__global__ void assign(void* to, const void* from, const __grid_constant__ Walk walk,
                       const __grid_constant__ Pattern pattern, int word_bytes) {
  auto* target = static_cast<char*>(to);
  const auto* source = static_cast<const char*>(from ? from : &pattern);
  if (word_bytes == 16) move_words<Pattern>(target, source, walk);
  if (word_bytes == 8) move_words<long long>(target, source, walk);
  if (word_bytes == 4) move_words<int>(target, source, walk);
  if (word_bytes == 2) move_words<short>(target, source, walk);
  if (word_bytes == 1) move_words<char>(target, source, walk);
}

/// As in torch, a half goes through float, and a narrow integer wraps from a wide one.
template <class To, class Last, class First, class From>
__global__ void convert(void* to, const void* from, const __grid_constant__ Walk walk) {
  for_each_item(static_cast<char*>(to), static_cast<const char*>(from), walk,
                [](char* target, const char* source) {
                  *reinterpret_cast<To*>(target) =
                      To(Last(First(*reinterpret_cast<const From*>(source))));
                });
}

#endif

}  // namespace kernlet::detail
