"""These tests need a Hopper GPU and every array library. A skip counts as a failure."""

import os

import cupy
import pytest
import torch

import kernlet as kl
from support.kernels import add, copy, slow_fill

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


def pytest_sessionstart():
    if kl.gpu_count() == 0:
        raise pytest.UsageError("There is no GPU. `make test` runs the tests that need none.")


def _forbid_skip(report):
    if report.skipped:
        report.outcome = "failed"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _forbid_skip((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))


@pytest.fixture(params=["torch", "cupy"])
def upload(request):
    """Copies a NumPy array to the GPU, as each library's in turn."""
    return cupy.asarray if request.param == "cupy" else lambda x: torch.from_numpy(x).cuda()


@pytest.fixture
def loaded_kernels():
    """Loading a kernel may wait for the GPU, which would hide a missing order."""
    x = torch.zeros(4, device="cuda")
    add[1, 4](x, 1)
    copy[1, 4](x, x)
    slow_fill[1, 4](x, 1)
    kl.synchronize()
