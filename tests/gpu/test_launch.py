import sys

import cupy
import numpy as np
import pytest
import torch

import kernlet as kl
from support import ROOT, readme_example, resident_bytes, run, run_python
from support.kernels import add, copy, taking


def test_the_readmes_first_example_on_gpu_arrays():
    names = {}
    exec(readme_example().replace("import numpy", "import cupy"), names)
    assert names["y"].get().tolist() == [3] * 1000


def test_the_demo():
    output = run(sys.executable, ROOT / "examples/demo.py")
    assert output.startswith("Running on the GPU (sm_90a)")
    assert "block sums match NumPy" in output
    assert "as one kernel, matches NumPy" in output


def test_the_cpp_example():
    assert "1000 of 1000 values are 3, on GPU 0" in run(
        ROOT / "build/offline/benchmarks/example_axpy"
    )


def test_axpy(upload):
    x, y = np.random.default_rng(0).random((2, 100_003), dtype=np.float32)
    axpy, result = kl.Kernel.from_file(ROOT / "examples/kernels/axpy.cu", "axpy"), upload(y)
    axpy[kl.cdiv(x.size - 3, 256), 256](2.0, upload(x)[3:], result[3:], x.size - 3)
    np.testing.assert_allclose(result.tolist(), np.r_[y[:3], (y + 2 * x)[3:]], rtol=1e-6)


def test_numbers_arrive(upload):
    source = """
    #include <cuda_fp16.h>
    #include <cuda_bf16.h>
    #include <cuda_fp8.h>
    __global__ void k(double* out, float a, char c, double b, __half h, __nv_bfloat16 g, bool t,
                      __nv_fp8_e4m3 e, __nv_fp8_e5m2 f, long long n, unsigned short u) {
      double all[] = {a, double(c), b, float(h), float(g), double(t), float(e), float(f),
                      double(n), double(u)};
      for (int i = 0; i < 10; ++i) out[i] = all[i];
    }"""
    out, values = upload(np.zeros(10)), [2.0, -3, 2.0, 2.0, -1.5, True, 448, 0.25, -(2**40), 65535]
    kl.Kernel(source, "k")[1, 1](out, *values)
    assert out.tolist() == values


def test_refused_calls_change_nothing(upload):
    x = upload(np.array([[1, 2], [3, 4]], "float32"))
    for arguments in [(x.T, 1), (x,), (1, x), (upload(np.ones(4)), 1), (x, "1")]:
        with pytest.raises(kl.Error):
            add[1, 4](*arguments)
    add[0, 4](x, 100)
    add[1, 4](x, 1)
    assert x.tolist() == [[2, 3], [4, 5]]


def test_bfloat16():
    source = "#include <cuda_bf16.h>\n__global__ void k(__nv_bfloat16* x) { x[threadIdx.x] *= 2; }"
    x = torch.tensor([1.5, -2], dtype=torch.bfloat16, device="cuda")
    kl.Kernel(source, "k")[1, 2](x)
    assert x.tolist() == [3, -4]
    with pytest.raises(TypeError, match="bfloat16"):
        taking("__half*")[1, 1](x)


def test_parameters_pass_and_negated_views_do_not():
    x = torch.nn.Parameter(torch.ones(4, device="cuda"))
    add[1, 4](x, 1)
    assert x.tolist() == [2] * 4
    z = torch.ones(1, dtype=torch.complex64, device="cuda")
    add[1, 1](z.imag, 1)
    with pytest.raises(ValueError, match="negated"):
        add[1, 1](z.conj().imag, 1)


def test_cub():
    source = """
    #include <cub/cub.cuh>
    #include <cmath>
    #include <cfloat>
    __global__ void k(float* x) {
      __shared__ cub::BlockScan<float, 128>::TempStorage storage;
      cub::BlockScan<float, 128>(storage).InclusiveSum(x[threadIdx.x], x[threadIdx.x]);
      if (threadIdx.x == 0) x[128] = -INFINITY, x[129] = FLT_MAX, x[130] = std::sqrt(16);
    }"""
    x = cupy.ones(131, "float32")
    kl.Kernel(source, "k")[1, 128](x)
    assert x.tolist() == [*range(1, 129), -np.inf, float(np.finfo("float32").max), 4]


def test_shared_memory():
    source = """
    __global__ void k(int* out, int words) {
      __shared__ int fixed[4];
      extern __shared__ int dynamic[];
      fixed[threadIdx.x] = 1;
      dynamic[words - 1] = words;
      __syncthreads();
      *out = dynamic[words - 1] + fixed[3 - threadIdx.x];
    }"""
    kernel, out = kl.Kernel(source, "k"), cupy.zeros(1, "int32")
    limit = torch.cuda.get_device_properties(0).shared_memory_per_block_optin - 16
    for size in (48 * 1024, 100 * 1024, 4, 100 * 1024, limit):
        kernel.configure(1, 4, shared_bytes=size)(out, size // 4)
        assert out.item() == size // 4 + 1
    with pytest.raises(ValueError, match=f"limit is {limit}"):
        kernel.configure(1, 4, shared_bytes=limit + 1)(out, 1)
    assert kernel.compile().shared_bytes == 16


CLUSTER = """
#include <cooperative_groups.h>
__global__ void DIMS k(int* out) {
  __shared__ int mine;
  auto cluster = cooperative_groups::this_cluster();
  mine = blockIdx.x;
  cluster.sync();
  int neighbour = (cluster.block_rank() + 1) % cluster.num_blocks();
  out[blockIdx.x] = *cluster.map_shared_rank(&mine, neighbour);
  cluster.sync();
}"""


def test_clusters():
    out, kernel = cupy.zeros(32, "int32"), kl.Kernel(CLUSTER, "k", defines={"DIMS": ""})
    for size in (2, 16):
        kernel.configure(32, 1, cluster=size)(out)
        assert out.tolist() == [i // size * size + (i + 1) % size for i in range(32)]
    fixed = kl.Kernel(CLUSTER, "k", defines={"DIMS": "__cluster_dims__(2)"})
    fixed[4, 1](out)
    assert out[:4].tolist() == [1, 0, 3, 2]
    for launcher in (fixed[3, 1], fixed.configure(4, 1, cluster=4)):
        with pytest.raises(ValueError, match=r"declares the cluster \(2, 1, 1\)"):
            launcher(out)


def test_a_cooperative_launch():
    source = """
    #include <cooperative_groups.h>
    __global__ void k(int* total, int* seen) {
      atomicAdd(total, 1);
      cooperative_groups::this_grid().sync();
      seen[blockIdx.x] = *total;
    }"""
    kernel, total, seen = kl.Kernel(source, "k"), cupy.zeros(1, "int32"), cupy.zeros(100, "int32")
    kernel.configure(100, 64, cooperative=True)(total, seen)
    assert seen.tolist() == [6400] * 100
    with pytest.raises(ValueError, match=r"limit is [1-9]\d+"):
        kernel.configure(100_000, 64, cooperative=True)(total, seen)


def test_a_programmatic_launch_starts_before_the_previous_kernel_ends():
    source = """
    __global__ void k(volatile int* state, bool first) {
      if (first) {
        asm volatile("griddepcontrol.launch_dependents;");
        for (long long start = clock64(); !state[0] && clock64() - start < 200000000;) {}
        state[1] = state[0] ? 2 : 1;
      } else {
        state[0] = 1;
        asm volatile("griddepcontrol.wait;" ::: "memory");
        state[2] = state[1];
      }
    }"""
    kernel = kl.Kernel(source, "k")
    with torch.cuda.stream(torch.cuda.Stream()):
        for programmatic in (False, True):
            state = torch.zeros(3, dtype=torch.int32, device="cuda")
            kernel[1, 1](state, True)
            kernel.configure(1, 1, programmatic=programmatic)(state, False)
            assert state[2].item() == (2 if programmatic else 1)


def test_device_arrays_are_shared_with_torch_and_cupy():
    array = kl.to_device(np.arange(4, dtype="float32"))
    views = [torch.from_dlpack(array), cupy.from_dlpack(array), cupy.asarray(array)]
    views.append(torch.as_tensor(array, device="cuda"))
    add[1, 4](array, 1)
    assert kl.to_device(views[0]).to_numpy().tolist() == [1, 2, 3, 4]
    del array
    assert [view.tolist() for view in views] == [[1, 2, 3, 4]] * 4
    assert torch.from_dlpack(kl.empty((0, 2), "bfloat16")).dtype == torch.bfloat16


def test_a_million_launches_do_not_grow_memory():
    x, y = torch.ones(1, device="cuda"), cupy.zeros(1, "float32")
    for _ in range(20_000):
        copy[1, 1](x, y)
    before = resident_bytes()
    for _ in range(1_000_000):
        copy[1, 1](x, y)
    assert y.item() == 1
    assert resident_bytes() - before < 1 << 20


def test_a_fork_after_compiling_can_launch():
    output = run_python("""
        import os, numpy, kernlet as kl
        kernel = kl.Kernel("__global__ void k(int* x) { *x = 7; }", "k")
        kernel.compile(arch="sm_90a")
        if os.fork() == 0:
            x = kl.empty(1, "int32")
            kernel[1, 1](x)
            os._exit(int(x.to_numpy()[0]))
        print(os.waitstatus_to_exitcode(os.wait()[1]))
    """)
    assert output == "7\n"


def test_a_failed_kernel_is_a_cuda_error():
    output = run_python("""
        import kernlet as kl
        kl.Kernel("__global__ void k(int* x) { *x = 7; }", "k")[1, 1](None)
        try:
            kl.synchronize()
        except kl.CudaError as error:
            print(error)
    """)
    assert "CUDA_ERROR_ILLEGAL_ADDRESS" in output
