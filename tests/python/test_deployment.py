"""Kernels compiled ahead with no GPU, and run where there is no compiler."""

import re
import shutil

import numpy as np
import pytest

import kernlet as kl
from support import ROOT, run_python
from support.cache import NO_COMPILERS, files

SOURCE = """#include <cuda_fp16.h>
#include "factor.h"
template <class T> __global__ void scale(T* x) { *x *= T(FACTOR); }
__device__ int bias;
__global__ void add(int* x) { *x += bias; }
"""


@pytest.fixture
def app(tmp_path, cache):
    (tmp_path / "built").mkdir()
    (tmp_path / "built/k.cu").write_text(SOURCE)
    (tmp_path / "built/factor.h").write_text("#define FACTOR 3\n")
    return tmp_path / "built/k.cu"


def deployed(app, code):
    """Runs `code` on a copy of the application's folder."""
    home = shutil.copytree(app.parent, app.parent.with_name("deployed"), dirs_exist_ok=True)
    return run_python(
        f"import sys; sys.path.append('{ROOT}/tests')\n"
        "import kernlet as kl, numpy as np; from support.driver import Driver\n"
        f"path = '{home}/k.cu'; scale = kl.Kernel.from_file(path, 'scale')\n"
        f"try:\n    {code}\nexcept kl.SetupError as error:\n    print(error)",
        PYTHONWARNINGS="error",
        **NO_COMPILERS,
    )


@pytest.mark.parametrize("arch", ["sm_90a", "sm_90"])
def test_a_variant_that_was_built_runs_and_another_is_refused(app, cache, arch):
    kl.Kernel.from_file(app, "scale").compile(np.ones(1, np.float16), arch=arch)
    before = files(cache)
    launch = "d = Driver(); d.set_logging(True); scale[1, 1](kl.empty(1, '{}'))"
    output = deployed(app, launch.format("float16") + "; print(d.launch().symbol)")
    assert output == "_Z5scaleI6__halfEvPT_\n"
    error = deployed(app, launch.format("float64"))
    assert re.match(rf"scale<double> for sm_90a is not in .*{cache}.*no compiler.*ahead", error)
    assert files(cache) == before


def test_another_gpu_or_an_edited_header_is_refused(app):
    kl.Kernel.from_file(app, "add").compile(arch="sm_80")
    code = "print(kl.Kernel.from_file(path, 'add').compile(arch='{}').arch)"
    assert deployed(app, code.format("sm_89")) == "sm_80\n"
    assert deployed(app, code.format("sm_90a")).startswith("add for sm_90a is not in")
    app.with_name("factor.h").write_text("#define FACTOR 4\n")
    assert deployed(app, code.format("sm_80")).startswith("add for sm_80 is not in")


def test_an_entry_that_cannot_be_used_is_explained(app, cache):
    code = "kl.Kernel.from_file(path, 'add').compile(arch='sm_80')"
    assert "folder is missing" in deployed(app, code)
    kl.Kernel.from_file(app, "add").compile(arch="sm_80")
    files(cache)[0].chmod(0o666)
    assert "chmod -R o-w" in deployed(app, code)


def test_a_module_and_its_variables_on_the_cpu(app):
    kl.Module.from_file(app, ["add", "scale<int>"]).compile(arch="host", variables=["bias"])
    code = (
        "m = kl.Module.from_file(path, ['add', 'scale<int>']); "
        "m.set_global('bias', 4, device='cpu'); "
        "x = np.ones(1, 'i'); m['add'][1, 1](x); m['scale<int>'][1, 1](x); print(x[0])"
    )
    assert deployed(app, code) == "15\n"
