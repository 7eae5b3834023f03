import pytest

import kernlet as kl

BODIES = {
    "cuda_fp16.h": "x[0] = __half2float(__hadd(__float2half(x[0]), __half(1)));",
    "cuda_bf16.h": "x[0] = __bfloat162float(__float2bfloat16(x[0]));",
    "cuda_fp8.h": "x[0] = float(__nv_fp8_e4m3(x[0]));",
    "cuda.h cuda_runtime.h": "x[0] = sizeof(CUtensorMap);",
    "cooperative_groups.h cooperative_groups/reduce.h": """
        namespace cg = cooperative_groups;
        auto warp = cg::tiled_partition<32>(cg::this_thread_block());
        x[0] = cg::reduce(warp, x[0], cg::plus<float>());
        cg::this_grid().sync();""",
    "cuda_fp16.h cstdint type_traits cmath cub/cub.cuh": """
        using Reduce = cub::BlockReduce<float, 128>;
        __shared__ Reduce::TempStorage storage;
        x[0] = std::sqrt(Reduce(storage).Sum(x[threadIdx.x])) + std::int8_t{1};""",
    "cstdint cstddef": "std::uint8_t a = UINT8_MAX; int64_t b = a; std::size_t c = b; x[0] = c;",
    "stdint.h stdio.h stdlib.h string.h assert.h float.h limits.h stddef.h math.h": """
        assert(x); printf("%d", INT_MAX); x[0] = FLT_MAX + sqrtf(uint32_t(M_PI));""",
    "cmath": """
        static_assert(sizeof(std::exp(1.f)) == 4 && sizeof(std::sqrt(2)) == 8);
        x[1] = std::pow(x[0], 2) + std::fmax(x[0], -INFINITY) + std::abs(x[0]) + std::log2(8);
        using namespace std;
        x[0] = isnan(x[0]) ? NAN : sqrt(x[0]) + fabsf(x[1]);""",
    "type_traits limits cmath": """
        static_assert(std::is_same_v<std::conditional_t<true, int, void>, int>);
        using namespace std;
        x[0] = sqrt(numeric_limits<float>::infinity()) + std::numeric_limits<int>::max();""",
    "algorithm utility array tuple concepts": """
        std::array<float, 2> a{x[0], x[1]};
        std::swap(a[0], a[1]);
        auto [low, high] = std::make_tuple(std::min(a[0], a[1]), std::max(a[0], a[1]));
        static_assert(std::floating_point<float>);
        x[0] = std::clamp(x[2], std::move(low), high);""",
    "complex": """
        std::complex<float> z(x[0], x[1]);
        x[0] = std::abs(std::exp(z) * std::conj(z)) + std::abs(x[0]);
        using namespace std;
        x[1] = abs(z);""",
}


@pytest.mark.parametrize("headers", BODIES)
def test_headers_work(headers):
    includes = "".join(f"#include <{header}>\n" for header in headers.split())
    kernel = kl.Kernel(f"{includes}__global__ void k(float* x) {{ {BODIES[headers]} }}", "k")
    compiled = kernel.compile(arch="sm_90a")
    assert (compiled.signature, compiled.log) == (("float*",), "")


def test_a_users_header_beats_a_stand_in(tmp_path):
    (tmp_path / "math.h").write_text("using Mine = short;")
    (tmp_path / "k.cu").write_text('#include "math.h"\n__global__ void k(Mine* x) {}')
    assert kl.Kernel.from_file(tmp_path / "k.cu", "k").compile(arch="sm_80").signature == (
        "short*",
    )
