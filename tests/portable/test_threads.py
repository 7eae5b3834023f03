"""Indices, barriers, warp functions, groups and atomics."""

import numpy as np
import pytest

import kernlet as kl

FULL = 2**32 - 1


def per_thread(run, threads, before, expressions):
    """Each expression's value in each thread of a block; -1 in threads that returned."""
    lines = "".join(f"out[{i} * {threads} + t] = {e};\n" for i, e in enumerate(expressions))
    source = f"""
    #include <cooperative_groups.h>
    #include <cooperative_groups/reduce.h>
    #include <cooperative_groups/scan.h>
    namespace cg = cooperative_groups;
    __global__ void k(long long* out) {{ int t = threadIdx.x; {before}\n{lines} }}"""
    out = np.full((len(expressions), threads), -1)
    run(kl.Kernel(source, "k")[1, threads], out)
    return dict(zip(expressions, out.tolist(), strict=True))


def check(run, threads, before, rules, alive=None):
    alive = range(threads) if alive is None else alive
    expected = {
        e: [rule(t) if t in alive else -1 for t in range(threads)] for e, rule in rules.items()
    }
    assert per_thread(run, threads, before, list(rules)) == expected


@pytest.mark.parametrize("barrier", ["", "__syncthreads();"])
def test_three_dimensions(run, barrier):
    source = f"""
    #include <kernlet/view.cuh>
    __global__ void k(kernlet::View<int, 6> v) {{
      {barrier}
      v(blockIdx.z, blockIdx.y, blockIdx.x, threadIdx.z, threadIdx.y, threadIdx.x) +=
          gridDim.x + 10 * gridDim.z + 100 * blockDim.y + 1000 * warpSize;
    }}"""
    out = np.zeros((2, 3, 4, 5, 6, 7), "int32")
    run(kl.Kernel(source, "k")[(4, 3, 2), (7, 6, 5)], out)
    assert (out == 32624).all()


def test_barriers_count_only_threads_that_have_not_returned(run):
    rules = {
        "__syncthreads_count(t % 2)": lambda t: 20,
        "__syncthreads_or(t == 39) != 0": lambda t: 1,
        "__syncthreads_or(t == 40) != 0": lambda t: 0,
        "__syncthreads_and(t < 39) != 0": lambda t: 0,
        "__syncthreads_and(t < 40) != 0": lambda t: 1,
    }
    check(run, 100, "if (t >= 40) return;", rules, range(40))


def test_shuffles(run):
    rules = {
        "__shfl_sync(~0u, t, 35)": lambda t: t // 32 * 32 + 3,
        "__shfl_sync(~0u, t, -1, 8)": lambda t: t // 8 * 8 + 7,
        "__shfl_up_sync(~0u, t, 3, 16)": lambda t: t - 3 if t % 16 >= 3 else t,
        "__shfl_down_sync(~0u, t + 0.5, 5) * 2": lambda t: 2 * (t + 5 if t % 32 < 27 else t) + 1,
        "__shfl_xor_sync(~0u, (1LL << 40) + t, 1)": lambda t: 2**40 + (t ^ 1),
        "sizeof(__shfl_xor_sync(~0u, char(t), 1))": lambda t: 4,
        "__reduce_add_sync(~0u, t % 32 < 20)": lambda t: 20,
        "__shfl_xor_sync(~0u, t, 8, 8)": lambda t: t & ~8,
        "__shfl_sync(t % 2 ? 0xaaaaaaaa : 0x55555555, t, t % 2)": lambda t: t // 32 * 32 + t % 2,
    }
    check(run, 64, "", rules)


def test_votes_and_reductions_in_a_partial_warp(run):
    def lanes(t):
        return FULL if t < 32 else 0xFF

    rules = {
        "__activemask()": lanes,
        "__ballot_sync(~0u, t % 2)": lambda t: 0xAAAAAAAA & lanes(t),
        "__all_sync(~0u, t >= 1)": lambda t: t >= 32,
        "__any_sync(~0u, t == 1)": lambda t: t < 32,
        "__match_any_sync(mask, t / 4)": lambda t: 0xF << t % 32 // 4 * 4,
        "__reduce_add_sync(mask, t)": lambda t: sum(range(32) if t < 32 else range(32, 40)),
        "__reduce_min_sync(mask, -t)": lambda t: -31 if t < 32 else -39,
        "(__syncwarp(), __shfl_sync(mask, t, 7))": lambda t: t // 32 * 32 + 7,
    }
    check(run, 40, "unsigned mask = t < 32 ? ~0u : 0xff;", rules)


def test_an_aggregated_atomic_from_two_branches(run):
    source = """
    __device__ void count(int* at) {
      unsigned lanes = __activemask();
      if (threadIdx.x % 32 == __ffs(lanes) - 1) atomicAdd(at, __popc(lanes));
    }
    __global__ void k(int* out) {
      if (threadIdx.x % 4 == 0) count(out); else count(out + 1);
      __syncwarp();
      if (threadIdx.x % 2) out[3] = __popc(__activemask());
      __syncwarp();
      out[2] = __popc(__activemask());
    }"""
    out = np.zeros(4, "int32")
    run(kl.Kernel(source, "k")[3, 64], out)
    assert out[:3].tolist() == [48, 144, 32]


def test_names_and_types_that_the_host_also_has(run):
    source = """
    typedef long long int64_t;
    #include <cuda_fp16.h>
    #include <math_constants.h>
    #include <algorithm>
    #include <array>
    #include <complex>
    #include <cstdlib>
    #include <functional>
    #include <tuple>
    __constant__ float gamma[2] = {1, 5};
    constexpr int index = 1;
    __device__ float lerp(float a, float b, float t) { return a + t * (b - a); }
    __global__ void select(float* out) {
      __shared__ half stored[1];
      volatile half* slot = stored;
      *slot = __float2half(2);
      half h = *slot;
      h++;
      *out = lerp(gamma[0], gamma[index], 0.5f) + float(h);
      *out += min(int64_t(1), 2LL) + int(CUDART_PI_F);
    }"""
    out = np.zeros(1, "f4")
    run(kl.Kernel(source, "select")[1, 1], out)
    assert out[0] == 10


def test_cooperative_groups(run):
    before = """
    auto block = cg::this_thread_block();
    cg::thread_block_tile<8> tile = cg::tiled_partition<8>(block);
    __shared__ int all[48];
    all[t] = t;
    cg::sync(block);
    tile.sync();"""
    rules = {
        "all[block.size() - 1 - block.thread_rank()]": lambda t: 47 - t,
        "tile.meta_group_rank() * 100 + tile.thread_rank()": lambda t: t // 8 * 100 + t % 8,
        "tile.shfl_down(t, 2)": lambda t: t + 2 if t % 8 < 6 else t,
        "tile.ballot(t % 8 < 3)": lambda t: 7,
        "cg::reduce(tile, t, cg::less<int>())": lambda t: t // 8 * 8,
        "cg::inclusive_scan(tile, t)": lambda t: sum(range(t // 8 * 8, t + 1)),
        "cg::exclusive_scan(tile, t)": lambda t: sum(range(t // 8 * 8, t)),
        "cg::tiled_partition(block, 4).thread_rank()": lambda t: t % 4,
        "cg::this_grid().thread_rank()": lambda t: t,
    }
    check(run, 48, before, rules)


def test_atomics_from_all_blocks(run):
    source = """
    #include <cuda_fp16.h>
    __device__ float atomicMax(float* at, float v) {
      return __int_as_float(atomicMax((int*)at, __float_as_int(v)));
    }
    __global__ void k(int* i, unsigned* u, float* f, double* d, __half* h) {
      int t = blockIdx.x * blockDim.x + threadIdx.x;
      atomicAdd(&i[0], 1), atomicSub(&i[1], 2), atomicMin(&i[2], -t), atomicOr(&i[3], 1 << t % 8);
      if (threadIdx.x == 0)
        for (int seen = 0, was; (was = atomicCAS(&i[4], seen, seen + 1)) != seen;) seen = was;
      atomicInc(&u[0], 999), atomicDec(&u[1], 999), atomicExch(&u[2], 7);
      atomicAdd(&f[0], 0.5f), atomicMax(&f[1], t), atomicAdd(d, t);
      if (t < 100) atomicAdd(h, __half(1));
    }"""
    arrays = [np.zeros(n, d) for n, d in ((5, "i4"), (3, "u4"), (2, "f4"), (1, "f8"), (1, "f2"))]
    run(kl.Kernel(source, "k")[400, 256], *arrays)
    n = 102_400
    expected = [
        [n, -2 * n, 1 - n, 255, 400],
        [400, 600, 7],
        [n / 2, n - 1],
        [n * (n - 1) / 2],
        [100],
    ]
    assert [x.tolist() for x in arrays] == expected


def test_shared_memory_of_every_kind(run):
    source = """
    extern __shared__ int words[];
    namespace ns { __device__ char* bytes() { extern __shared__ char b[]; return b; } }
    __global__ void k(int* out, int last) {
      __shared__ alignas(128) float4 aligned[2];
      static __shared__ int flag;
      if (threadIdx.x == 1) words[last] = 0x0500 + blockIdx.x, flag = 1, aligned[1].w = 2;
      __syncthreads();
      if (threadIdx.x == 0)
        out[blockIdx.x] = ns::bytes()[4 * last] + flag + aligned[1].w + (size_t)aligned % 128;
    }"""
    out = np.zeros(50, "int32")
    run(kl.Kernel(source, "k").configure(50, 2, shared_bytes=100_000), out, 24_999)
    assert out.tolist() == list(range(3, 53))


def test_a_modules_variables(run):
    source = """
    __constant__ float scale[2];
    namespace ns { __device__ int calls = 10; }
    __global__ void apply(float* x) { x[threadIdx.x] *= scale[threadIdx.x]; }
    __global__ void count(float*) { atomicAdd(&ns::calls, 1); }"""
    module, x = kl.Module(source, ["apply", "count"]), np.ones(2, "f4")
    module.set_global("scale", [2, 3])
    run(module["apply"][1, 2], x)
    run(module["count"][5, 3], x)
    assert (x.tolist(), module.get_global("ns::calls")) == ([2, 3], 25)


def test_coalesced_groups(run):
    before = """auto warp = cg::tiled_partition<32>(cg::this_thread_block());
    int whole = cg::coalesced_threads().size(), odd = -1;
    if (t % 2) odd = cg::coalesced_threads().thread_rank();
    auto half = cg::binary_partition(warp, t < 8);
    auto third = cg::labeled_partition(warp, t % 3);
    auto pair = cg::tiled_partition(third, 2);"""
    check(
        run,
        32,
        before,
        {
            "whole": lambda t: 32,
            "odd": lambda t: t // 2 if t % 2 else -1,
            "half.size()": lambda t: 8 if t < 8 else 24,
            "half.shfl(t, 1)": lambda t: 1 if t < 8 else 9,
            "third.thread_rank()": lambda t: t // 3,
            "third.shfl_up(t, 2)": lambda t: t if t < 6 else t - 6,
            "third.ballot(t < 7)": lambda t: 3 if t % 3 else 7,
            "cg::reduce(third, t, cg::plus<int>())": lambda t: sum(range(t % 3, 32, 3)),
            "cg::inclusive_scan(third, 1)": lambda t: t // 3 + 1,
            "pair.thread_rank()": lambda t: t // 3 % 2,
        },
    )
