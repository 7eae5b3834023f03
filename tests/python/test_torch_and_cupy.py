import pytest
import torch

import kernlet as kl
from support import run_python
from support.arrays import GpuTensor, cupy_array, torch_array
from support.driver import pointer_bytes
from support.kernels import taking


def check(tensor):
    return taking("void*").compile(tensor, arch="sm_90a")


def test_parameters_and_tensors_that_require_grad(driver):
    assert check(torch.nn.Parameter(torch.ones(3)))
    x = torch_array(3).requires_grad_() * 2
    taking("float*")[1, 1](x)
    assert driver.launch().parameters == [pointer_bytes(x.data_ptr())]


class Wrapper(torch.Tensor):
    def __new__(cls):
        return torch.Tensor._make_wrapper_subclass(cls, (3,), strides=(1,), storage_offset=8)

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise NotImplementedError


def with_storage_of(size):
    view = torch.ones(16)[4::2]
    view.untyped_storage().resize_(size)
    return view


def fake_tensor():
    with torch._subclasses.FakeTensorMode():
        return torch.ones(3)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("make_tensor", "words"),
    [
        (lambda: torch.ones(3, dtype=torch.complex64).conj(), "lazily conjugated"),
        (lambda: torch.ones(1, dtype=torch.complex64).conj().imag, "lazily negated"),
        (lambda: torch.ones(3).to_sparse(), "sparse"),
        (lambda: torch.ones(3, 3).to_sparse_csr(), "sparse"),
        (lambda: torch.ones(3, device="meta"), "meta"),
        (lambda: torch.nested.nested_tensor([torch.ones(2), torch.ones(3)]), "nested"),
        (lambda: torch._efficientzerotensor(3), "no storage"),
        (lambda: with_storage_of(0), "no storage"),
        (lambda: with_storage_of(56), "only 56 bytes"),
        (Wrapper, "no storage"),
        (fake_tensor, "no storage"),
    ],
)
def test_tensors_whose_memory_is_not_their_value_are_refused(make_tensor, words):
    # Also once plain tensors have opened the fast path.
    for dtype in (torch.float32, torch.complex64):
        assert check(torch.ones(3, dtype=dtype))
        with pytest.raises(kl.ArgumentValueError, match=f"argument 1 of 1.*{words}"):
            check(make_tensor())


def test_a_batched_tensor_is_refused():
    with pytest.raises(kl.Error, match="no storage"):
        torch.vmap(check)(torch.ones(2, 3))


def test_warm_calls_run_no_python_of_the_tensors(driver):
    calls = []

    class Watched(GpuTensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            calls.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    x, launch = torch.ones(3).as_subclass(Watched), taking("float*")[1, 1]
    launch(x)
    assert calls
    calls.clear()
    launch(x)
    assert not calls


def test_torch_without_the_exchange_table():
    class Old(torch.Tensor):
        __dlpack_c_exchange_api__ = None

    x = torch.ones(2, 3, requires_grad=True).as_subclass(Old)
    assert taking("float*").compile(x, arch="sm_90a")
    with pytest.raises(ValueError, match=r"strides are \(4, 12\)"):
        taking("float*").compile(x.T, arch="sm_90a")


def test_cupy_changes_in_place_are_seen(driver):
    x, launch = cupy_array((2, 3)), taking("float*")[1, 1]
    launch(x)
    launch(x)
    x.shape = (3, 2)
    with pytest.raises(TypeError, match=r"shape \(3, 2\)"):
        taking("int*")[1, 1](x)


def test_cupy_with_other_fields_is_read_through_its_getters():
    output = run_python("""
        import sys, types, numpy, kernlet

        class ndarray:
            dtype, shape, strides = numpy.dtype("float32"), (2, 3), (4, 8)
            data = types.SimpleNamespace(ptr=0x7f0000000000, device_id=0)

        cuda = types.SimpleNamespace(get_current_stream=lambda d: types.SimpleNamespace(ptr=0))
        sys.modules["cupy"] = types.ModuleType("cupy")
        vars(sys.modules["cupy"]).update(ndarray=ndarray, cuda=cuda)
        for _ in range(2):
            try:
                kernlet.Kernel("__global__ void k(float*) {}", "k")[1, 1](ndarray())
            except ValueError as error:
                print(error)
    """)
    assert output.count("strides are (4, 8)") == 2
