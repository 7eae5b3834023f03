"""The Ampere engine, on every plan. test_gemm.py and test_gradients.py have what it shares."""

import dataclasses
import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import ampere_layers, hopper_layers
from support.gemm import on_gpu

OF_HOPPER = [dataclasses.replace(layer, engine="ampere", plan="") for layer in hopper_layers.LAYERS]


@pytest.mark.parametrize("layer", ampere_layers.LAYERS, ids=str)
def test_every_plan(layer):
    inputs, options = layer.arguments()
    plans = dataclasses.replace(layer, plan="").plans(*inputs, **options, arch="sm_90a")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(plans.compile, {name: i for i, name in enumerate(plans.kernels())}.values()))
    for name in plans.names():
        dataclasses.replace(layer, plan=f"^{re.escape(name)}$").check(on_gpu)


@pytest.mark.parametrize("layer", OF_HOPPER, ids=str)
def test_the_hopper_engines_layers(layer):
    layer.check(on_gpu)
