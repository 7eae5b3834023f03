"""Real CUTLASS libraries, compiled, opened, and launched on the stand-in for the driver."""

import re

import numpy as np
import pytest

import kernlet as kl
from kernlet import gemm
from support import ROOT, run, run_python
from support.arrays import current_streams, torch_array
from support.gemm import random_nvfp4

linear_gelu = gemm.fused(lambda acc, bias: gemm.gelu(acc + bias))
ON_THE_STAND_IN = f"""
import sys, warnings
sys.path.insert(0, "{ROOT}/tests")
import kernlet as kl
from support.arrays import torch_array
a, out = torch_array((8, 8)), torch_array((8, 8))
try:
    kl.gemm.matmul(a, a, out=out, engine="cutlass")
except kl.SetupError as error:
    print("Error:", error)
with warnings.catch_warnings(record=True) as caught:
    kl.gemm.matmul(a, a, out=out)
    kl.gemm.matmul(a, a, out=out)
print(len(caught), "warning:", caught[0].message)
"""


def call(m, n, k):
    a, w, bias, out = (torch_array(s, "bfloat16") for s in [(m, k), (n, k), n, (m, n)])
    linear_gelu(a, w.T, bias, out=out, engine="cutlass")


def assert_is_a_private_library(compiled, folder):
    (folder / "library.so").write_bytes(compiled.binary)
    exported = run("nm", "-D", "--defined-only", "-j", folder / "library.so")
    assert exported.split() == ["kernlet_gemm_entry"]
    assert compiled.registers > 0
    assert compiled.spill_bytes == 0


def test_sm_80(tmp_path):
    x = np.ones((64, 64), "float16")
    compiled = linear_gelu.compile(
        x, x.T, x[0], arch="sm_80", out_dtype="float32", engine="cutlass"
    )
    assert compiled.arch == "sm_80"
    assert compiled.signature == ("const __half*",) * 3 + ("float*",)
    assert_is_a_private_library(compiled, tmp_path)


@pytest.mark.slow
def test_sm_90a(driver, tmp_path):
    current_streams["torch", 0] = stream = driver.new_stream(0)
    call(16, 256, 64)
    launch = driver.launch()
    assert re.fullmatch(r"lambda_cutlass_\d+x\d+", launch.symbol)
    assert launch.stream == stream

    compiles = kl.cache.stats().compiles
    call(9, 203, 128)
    assert driver.launch().symbol == launch.symbol
    assert kl.cache.stats().compiles == compiles

    call(16, 256, 63)
    *copies, product = driver.calls("launch")
    assert ["pack" in copy.symbol for copy in copies] == [True, True]
    assert {launch.stream for launch in (*copies, product)} == {stream}

    a, w, bias = (np.ones(shape, "bfloat16") for shape in [(16, 64), (256, 64), 256])
    compiles = kl.cache.stats().compiles
    assert_is_a_private_library(
        linear_gelu.compile(a, w.T, bias, arch="sm_90a", engine="cutlass"), tmp_path
    )
    assert kl.cache.stats().compiles == compiles


@pytest.mark.slow
def test_sm_100a(tmp_path):
    values, scales = random_nvfp4(256, 256)
    compiled = gemm.nvfp4_matmul.compile(values, values.T, scales, scales, 0.5, arch="sm_100a")
    assert compiled.arch == "sm_100a"
    assert "sm100.cuh" in compiled.source
    assert_is_a_private_library(compiled, tmp_path)


@pytest.mark.parametrize("release", [None, (3, 9)])
def test_without_the_headers(tmp_path, cache, release):
    if release:
        (tmp_path / "include/cutlass").mkdir(parents=True)
        text = "#define CUTLASS_MAJOR {}\n#define CUTLASS_MINOR {}\n".format(*release)
        (tmp_path / "include/cutlass/version.h").write_text(text)
    error, warning = run_python(ON_THE_STAND_IN, CUTLASS_PATH=tmp_path).split("1 warning:")
    assert f"Looked under CUTLASS_PATH: {tmp_path}" in error
    assert 'pip install "kernlet[cutlass]"' in error
    assert "no compiler" not in error
    assert ("of CUTLASS 3.9" in error) == bool(release)
    assert "portable engine" in warning


def test_nvfp4_falls_back_without_the_headers(tmp_path, cache):
    code = """
        import kernlet as kl, numpy as np
        values, scales = np.ones((128, 32), "uint8"), np.ones((128, 4), "uint8")
        print(kl.gemm.nvfp4_matmul.compile(values, values.T, scales, scales, arch="sm_100a").name)
    """
    assert "ampere" in run_python(code, CUTLASS_PATH=tmp_path)


@pytest.mark.filterwarnings("ignore:GEMMs run on the portable engine")
def test_weights_expanded_over_a_batch_need_no_larger_workspace(driver, tmp_path, monkeypatch):
    monkeypatch.setenv("CUTLASS_PATH", str(tmp_path))
    w = torch_array((8, 16)).expand(5, 8, 16)
    gemm.fused(weights=2)(lambda x, y: x * y)(
        torch_array((5, 3, 8)), w, w, out=torch_array((5, 3, 16))
    )
    assert [call.size for call in driver.calls("borrow")] == [4 * 5 * 3 * 16]


def test_diagnostics_reach_the_error(tmp_path, monkeypatch):
    (tmp_path / "cutlass").mkdir()
    (tmp_path / "cutlass/version.h").write_text(
        "#define CUTLASS_MAJOR 4\n#define CUTLASS_MINOR 2\n"
    )
    (tmp_path / "cutlass/cutlass.h").write_text("#error a damaged checkout\n")
    monkeypatch.setenv("CUTLASS_PATH", str(tmp_path))
    x = np.ones((8, 8), "float16")
    with pytest.raises(kl.CompileError, match="a damaged checkout") as caught:
        gemm.fused(lambda acc: -acc).compile(x, x, arch="sm_80", engine="cutlass")
    assert "sm80.cuh" in caught.value.source


@pytest.mark.parametrize(
    ("arch", "kernel"), [("sm_103a", "cutlass sm100"), ("sm_107a", "cutlass sm89")]
)
def test_nvfp4_uses_the_block_scaled_kernel_only_where_cutlass_has_it(
    tmp_path, monkeypatch, arch, kernel
):
    """NVRTC may not know the target, and then names it while it compiles the expansion."""
    monkeypatch.setenv("CUTLASS_PATH", str(tmp_path))
    values, scales = random_nvfp4(256, 256)
    with pytest.raises(kl.Error, match=f"{kernel}|NVRTC .* has no target '{arch}'") as caught:
        gemm.nvfp4_matmul.compile(values, values.T, scales, scales, arch=arch, engine="cutlass")
    assert ("sm100" in str(caught.value)) == (arch == "sm_103a")
