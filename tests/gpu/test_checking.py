"""Checking, on a real GPU."""

import pytest
import suite

import kernlet as kl
from support.gpu_checking import TestCheckingOnGpu

__all__ = ["TestCheckingOnGpu"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("example", suite.EXAMPLES)
def test_the_examples_have_no_fault(example):
    with kl.checking():
        example(suite.on_gpu)
