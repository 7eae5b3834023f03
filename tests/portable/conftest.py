"""Kernels that must give the same results everywhere. `make test-gpu` adds the GPU."""

import os

import pytest
import suite

PLACES = [suite.on_cpu, suite.on_gpu] if os.environ.get("KERNLET_TEST_GPU") else [suite.on_cpu]


@pytest.fixture(params=PLACES)
def run(request):
    return request.param


@pytest.fixture(
    params=["cpu", "cuda"][: len(PLACES)], ids=lambda name: f"on_{name}".replace("cuda", "gpu")
)
def device(request):
    return request.param
