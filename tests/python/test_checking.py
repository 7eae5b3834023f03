"""Bad accesses that kl.checking finds on the CPU."""

import pickle
import threading

import numpy as np
import pytest
import suite
import torch

import kernlet as kl
from support import run_python
from support.checking import POKE, POKE_FAULTS, fault_of, run_cleanly

FILL = """__global__ void fill(float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i <= n) x[i] = 1;
}"""
fill = kl.Kernel(FILL, "fill")


def test_an_overrun_is_named_and_not_made():
    memory = torch.zeros(2048)
    error = pickle.loads(pickle.dumps(fault_of(fill[5, 256], memory[:1024], 1024)))
    assert str(error) == (
        "fill, line 3: thread (0, 0, 0) of block (4, 0, 0) wrote x[1024], but x (argument 1) has "
        "1024 items."
    )
    assert (error.kind, error.line, error.block, error.thread) == (
        "bounds",
        3,
        (4, 0, 0),
        (0, 0, 0),
    )
    assert (memory[1024:].sum(), memory._version) == (0, 1)
    run_cleanly(fill[4, 256], memory[1024:], 1024)
    assert memory.sum() == 2048


@pytest.mark.parametrize(
    ("what", "i", "kind", "words"),
    [
        *POKE_FAULTS,
        (0, 2**60, "bounds", "in none of its arrays"),
        (5, 3, "uninitialized", "read partial[3], but no thread of its block has written"),
        (9, 0, "division", "divided an integer by zero"),
    ],
)
def test_each_kind_of_fault(what, i, kind, words):
    memory = torch.zeros(16)
    error = fault_of(POKE, memory[:8], memory[8:15], what, i, np.zeros(1, "f4"))
    assert (error.kind, error.line) == (kind, 6 + what)
    assert words in str(error)
    if (what, i) == (8, 6):
        memory[8 + i] = 0  # The float2's first member is inside y, and may be stored by itself
    assert not memory.any()


@pytest.mark.parametrize(
    "body",
    [
        "*to = make_float4(a, a + 1, a * 2, a * 3);",
        "float4 v; v.x = a; v.y = a + 1; v.z = a * 2; v.w = a * 3; *to = v;",
        "float4 v = to[-1]; v.x += a; v.y += a; v.z -= a; v.w += a; *to = v;",
    ],
)
def test_a_vector_across_the_end_writes_nothing_outside(body):
    source = f"__global__ void k(float* y, float a) {{ auto* to = (float4*)y + 1; {body} }}"
    memory = torch.zeros(16)
    assert "wrote y[7]" in str(fault_of(kl.Kernel(source, "k")[1, 1], memory[:7], 2.0))
    assert not memory[7:].any()


def test_only_the_members_that_are_used_count_as_read():
    source = """struct Body { float position, speed; };
    __global__ void k(float* y, int use_w) {
      int t = threadIdx.x;
      Body other = ((Body*)y)[1 - t];
      __shared__ float4 s[2];
      s[t].x = other.position;
      ((Body*)y)[t].speed = t + 1;
      __syncthreads();
      float4 v = s[1 - t];
      y[4 + t] = v.x;
      if (use_w) y[4 + t] += s[1 - t].w;
    }"""
    launch, y = kl.Kernel(source, "k")[1, 2], np.array([5, 0, 7, 0, 0, 0], "f4")
    run_cleanly(launch, y, 0)
    assert y.tolist() == [5, 1, 7, 2, 5, 7]
    assert fault_of(launch, y, 1).kind == "uninitialized"


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("*x = weights[i];", "indexed an array of type 'float [3]' with 3"),
        ("counts[-i] = 1;", "indexed an array of type 'int [2]' with -3"),
        ("float own[3]; for (int j = 0; j <= 9 * i; ++j) own[j] = *x; *x = own[i / 2];", "with 3"),
        ("sincosf(*x, x, x + i);", "wrote x[3]"),
        ("frexp(double(*x), (int*)x + i);", "wrote x[3]"),
        ("__shared__ int s[2][2]; s[0][i] = 1; s[0][i + 1] = 1;", "wrote s[4]"),
    ],
)
def test_variables_local_arrays_and_results_through_pointers(body, words):
    source = "__constant__ float weights[3] = {1, 2, 3}; __device__ int counts[2];\n"
    kernel = kl.Kernel(f"{source} __global__ void k(float* x, int i) {{ {body} }}", "k")
    error = fault_of(kernel[1, 1], np.zeros(3, "f4"), 3)
    assert (error.kind, error.line) == ("bounds", 2)
    assert words in str(error)


def test_a_null_pointer():
    assert "wrote the address 0x0" in str(fault_of(fill.configure(1, 1, device="cpu"), None, 0))


def test_a_template_with_a_view_in_a_header(tmp_path):
    (tmp_path / "put.cuh").write_text("template <class T>\n__device__ void put(T& x) { x = 1; }")
    (tmp_path / "k.cu").write_text("""#include <kernlet/view.cuh>
    #include "put.cuh"
    template <class T> __global__ void k(kernlet::View<T, 2> tile, int column) {
      put(tile(threadIdx.x, column)); }
    void launch() { k<float><<<1, 1>>>({}, 0); }""")
    launch, x = kl.Kernel.from_file(tmp_path / "k.cu", "k")[1, 3], np.zeros((3, 5), "i2")
    run_cleanly(launch, x[::-1, 1:3], 1)
    message = str(fault_of(launch, x[:, 1:3], 2))
    assert message.startswith("k<short>, line 2 of put.cuh, called from line 4: thread (0, 0, 0)")
    assert "tile.data()[2], but tile (argument 1) has no item there" in message
    assert x.tolist() == 3 * [[0, 0, 1, 0, 0]]


def test_a_list_of_arrays_and_its_table():
    source = "__global__ void k(float* const* xs, int a, int b) { xs[a][b] = 1; }"
    launch, x = kl.Kernel(source, "k")[1, 1], np.zeros((2, 2), "f4")
    run_cleanly(launch, list(x), 1, 1)
    assert "wrote xs[0][2], but xs[0] (argument 1)" in str(fault_of(launch, list(x), 0, 2))
    assert "read xs[2], but xs (argument 1) has 2" in str(fault_of(launch, list(x), 2, 0))
    assert x.tolist() == [[0, 0], [0, 1]]


def test_arguments_that_share_memory_still_do():
    source = (
        "__global__ void k(const int* a, int* b, int i) { b[i] = 5; b[1] = a[2] + (a + 2 == b); }"
    )
    launch, x = kl.Kernel(source, "k")[1, 1], np.zeros(4, "i4")
    run_cleanly(launch, x[:3], x[2:], 0)
    assert x.tolist() == [0, 0, 5, 6]
    assert fault_of(launch, x[:3], x[2:], -1).kind == "readonly"


def test_variables_keep_their_values_across_checked_and_plain_launches():
    source = """__device__ int count; __constant__ int step;
    __device__ int lane() { return threadIdx.x; }
    __device__ int (*pick)() = lane;
    __global__ void k() { atomicAdd(&count, step + pick()); }"""
    module = kl.Module(source, ["k"])
    module.set_global("step", 10)
    for enabled in True, False, True:
        with kl.checking(enabled):
            module["k"].configure(1, 3, device="cpu")()
    assert module.get_global("count") == 99


def test_a_variable_that_points_to_another():
    source = """__device__ int a, b, *current = &a;
    __global__ void add() { ++*current; }
    __global__ void turn() { current = &b; }"""
    module = kl.Module(source, ["add", "turn"])
    for name, enabled in ("add", True), ("turn", True), ("add", False), ("add", True):
        with kl.checking(enabled):
            module[name].configure(1, 1, device="cpu")()
    assert (module.get_global("a"), module.get_global("b")) == (1, 2)


def test_pointers_that_a_kernel_stores_are_to_the_real_arrays():
    source = """__global__ void link(float** table, float* x) { *table = x + 1; }
    __global__ void follow(long long* table, float* x) { **(float**)table = 7; x[0] = x[1]; }"""
    table, x = np.zeros(1, "i8"), np.zeros(2, "f4")
    with kl.checking():
        with pytest.warns(RuntimeWarning, match="link is not fully checked.*Pointer"):
            kl.Kernel(source, "link")[1, 1](kl.Pointer(table), x)
        assert table[0] == x[1:].ctypes.data
        with pytest.warns(RuntimeWarning, match="follow is not fully checked.*stored address"):
            kl.Kernel(source, "follow")[1, 1](table, x)
    assert x.tolist() == [7, 7]


def test_a_sequence_is_checked():
    step = kl.sequence(lambda x, n: fill[1, 8](x, n))
    run_cleanly(step, np.zeros(4, "f4"), 3)
    assert fault_of(step, np.zeros(4, "f4"), 4).kind == "bounds"


def test_checking_belongs_to_a_thread():
    memory = np.zeros(2, "f4")
    with kl.checking():
        thread = threading.Thread(target=fill[1, 2], args=(memory[:1], 1))
        thread.start()
        thread.join()
    assert memory[1] == 1


def test_the_variable_turns_it_on_everywhere():
    code = f"""
        import kernlet as kl, numpy as np
        launch, x = kl.Kernel({FILL!r}, "fill")[1, 2], np.zeros(2, "f4")
        with kl.checking(False):
            launch(x[:1], 1)
        try:
            launch(x[:1], 1)
        except kl.KernelError as error:
            print(error.kind, *x)
    """
    assert run_python(code, KERNLET_CHECK=1) == "bounds 1.0 1.0\n"


@pytest.mark.parametrize("example", suite.EXAMPLES)
def test_the_examples_have_no_fault(example):
    example(run_cleanly)


def test_large_arrays_are_copied_whole():
    add = kl.Kernel(
        """__global__ void add(const int* x, int* y, int n) {
          for (int i = blockIdx.x * 256 + threadIdx.x; i < n; i += 256 * gridDim.x) y[i] += x[i];
        }""",
        "add",
    )
    n = 3 * 2**19 + 5
    x, memory = np.arange(n, dtype="i4"), np.ones(n + 2, "i4")
    run_cleanly(add[64, 256], x, memory[1:-1], n)
    np.testing.assert_array_equal(memory, [1, *(x + 1), 1])


@pytest.mark.parametrize("ending", ["del kernel", "pass"])
def test_a_sources_destructors_run_unchecked(ending):
    source = """
        volatile int count;
        struct Counted { ~Counted() { count = count + 1; } } counted;
        [[gnu::destructor]] void finish() { count = 0; }
        __global__ void fill(float* x) { x[threadIdx.x] = 1; }"""
    script = f"""
        import numpy as np, kernlet as kl
        kernel, x = kl.Kernel({source!r}, "fill"), np.zeros(4, "f4")
        with kl.checking():
            kernel[1, 4](x)
        {ending}
        print(x.sum())"""
    assert run_python(script).strip() == "4.0"
