"""GPU memory is given back when it is no longer needed, and found when a pool holds it."""

import gc

import cupy
import pytest
import torch

import kernlet as kl
from kernlet import gemm
from support import resident_bytes, run_python
from support.kernels import add

# With a variable, so that each Kernel has a library of its own.
SLOW = """__device__ float table[1 << 20];
__global__ void k(float* x, long long clocks) {
  for (long long start = clock64(); clock64() - start < clocks;) {}
  *x += ++table[7];
}"""


def capturing(graph):
    """Another library's thread queries its streams when earlier tests' garbage is collected."""
    return torch.cuda.graph(graph, capture_error_mode="thread_local")


def test_dropped_modules_give_their_memory_back():
    # In a process of its own, which counts its own share of the GPU.
    code = f"""
        import torch, kernlet as kl
        x = torch.zeros(1, device="cuda")
        modules = [kl.Module({SLOW!r}, ["k"]) for _ in range(100)]
        for i in range(100):
            modules[i]["k"][1, 1](x, 0)
        held = torch.cuda.mem_get_info()[0]
        del modules
        print(x.item(), (torch.cuda.mem_get_info()[0] - held) >> 20)
    """
    total, freed = run_python(code).split()
    assert (float(total), int(freed) >= 390) == (100, True)


def test_kernels_that_are_made_and_dropped_leave_no_growth():
    x = torch.zeros(1, device="cuda")

    def use(times):
        for _ in range(times):
            kl.Kernel(SLOW, "k")[1, 1](x, 0)
        return resident_bytes()

    before = use(100)
    assert use(500) - before < 4 << 20


def test_a_kernel_may_be_dropped_while_it_runs():
    x, stream = torch.zeros(1, device="cuda"), torch.cuda.Stream()
    torch.cuda.synchronize()
    for _ in range(3):
        launch = kl.Kernel(SLOW, "k").configure(1, 1, stream=stream)
        for _ in range(3):
            launch(x, 50_000_000)
        del launch
    stream.synchronize()
    assert x.item() == 3 * (1 + 2 + 3)


def test_a_graph_outlives_its_kernels_and_others_may_be_dropped_in_its_capture():
    x, a = torch.zeros(1, device="cuda"), torch.ones(64, 64, device="cuda").half()
    graph, other = torch.cuda.CUDAGraph(), kl.Kernel(SLOW, "k")
    other[1, 1](x, 0)
    with capturing(graph):
        kl.Kernel(SLOW, "k")[1, 1](x, 0)
        y = gemm.fused(lambda acc: acc + 0.25)(a, a)
        del other
    gc.collect()
    for i in range(10):  # These push the others out of the few that are kept.
        kl.Kernel(f"__global__ void k{i}() {{}}", f"k{i}")[1, 1]()
    kl.synchronize()
    for _ in range(3):
        graph.replay()
    assert (x.item(), y[0, 0].item()) == (1 + 1 + 2 + 3, 64.25)


def test_an_array_and_a_sequence_may_be_dropped_in_a_capture():
    x, graph = torch.zeros(1, device="cuda"), torch.cuda.CUDAGraph()
    array, sequence = kl.empty(1, "float32"), kl.sequence(lambda x: add[1, 1](x, 1))
    sequence(array)
    with capturing(graph):
        add[1, 1](x, 1)
        del array, sequence
    graph.replay()
    assert x.item() == 1


@pytest.mark.parametrize("library", ["torch", "cupy"])
@pytest.mark.parametrize("in_sequence", [False, True])
def test_a_workspace_is_found_while_a_pool_holds_the_gpu(library, in_sequence):
    a = torch.ones(4096, 50257, dtype=torch.bfloat16, device="cuda")
    out = a.new_empty(4096, 4096)
    multiply = lambda a, out: gemm.matmul(a, a.T, out=out)  # noqa: E731
    multiply(a, out)
    out.zero_()
    kl.synchronize()
    size = torch.cuda.mem_get_info()[0] - (200 << 20)
    make = {"torch": lambda n: a.new_empty(n, dtype=torch.uint8), "cupy": cupy.cuda.alloc}[library]
    try:
        make(size)
        # While part of its block is in use, a pool cannot give any of it back.
        in_use = make(64 << 20)
        (kl.sequence(multiply) if in_sequence else multiply)(a, out)
        assert out[-1, -1] == torch.tensor(50257).bfloat16()
        del in_use
    finally:
        torch.cuda.empty_cache()
        cupy.get_default_memory_pool().free_all_blocks()
