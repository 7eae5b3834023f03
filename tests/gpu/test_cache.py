import sys

from support import ROOT, run, run_python
from support.cache import NO_COMPILERS


def test_four_ranks_compile_once(cache):
    torchrun = (sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=4")
    output = run(*torchrun, "--master-addr=127.0.0.1", ROOT / "examples/torchrun_ranks.py")
    assert "4 ranks on cuda:0 gave the right result. Compiles: 1; read from the cache: 3." in output


def test_compiled_with_no_gpu_and_run_with_no_compiler(cache):
    path = ROOT / "examples/kernels/axpy.cu"
    command = (sys.executable, "-m", "kernlet", "compile", path, "axpy", "--arch=sm_90")
    run(*command, KERNLET_DRIVER="/nonexistent")
    code = f"""
        import kernlet as kl, numpy as np
        x, y = (kl.to_device(np.ones(2, np.float32)) for _ in range(2))
        kl.Kernel.from_file("{path}", "axpy")[1, 2](2.0, x, y, 2)
        print(y.to_numpy(), kl.cache.stats().compiles)
    """
    assert run_python(code, **NO_COMPILERS) == "[3. 3.] 0\n"


def test_doctor():
    output = run(sys.executable, "-m", "kernlet", "doctor")
    assert "sm_90a" in output
    assert "FAILED" not in output
