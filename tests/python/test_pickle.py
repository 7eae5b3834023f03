import copy
import pickle
import shutil
import sys

import numpy as np
import pytest

import kernlet as kl
from support import ROOT, run, run_python
from support.cache import build, with_version

FILL = "template <class T, int N = 1> __global__ void fill(T* x) { x[threadIdx.x] = N * VALUE; }"
MODULE = """__device__ int step; __device__ int total;
__global__ void add() { total += step; }
__global__ void get(int* x) { *x = total; }"""


def again(thing):
    return pickle.loads(pickle.dumps(thing))


def result(launcher, dtype=np.int32):
    x = np.zeros(2, dtype)
    launcher(x)
    return x.tolist()


def test_a_kernel_keeps_its_options_and_template_arguments():
    kernel = kl.Kernel(FILL, "fill", defines={"VALUE": "W"}, options=["-DW=7"])
    special = kernel.specialize(kl.auto, 3)
    assert again(special).name == "fill<auto, 3>"
    assert result(again(special)[1, 2], np.float32) == [21, 21]
    assert result(copy.deepcopy(kernel[1, 1])) == [7, 0]
    assert build(again(kernel), np.zeros(1, np.int32), arch="host")[1] == 0


def test_a_launcher_keeps_its_configuration(driver):
    kernel = kl.Kernel("__global__ void k(int) {}", "k")
    options = {"shared_bytes": 99, "cluster": 2, "programmatic": True, "stream": 2, "device": 0}
    launcher = kernel.configure((4, 3, 2), (8, 2), **options)
    launcher(5)
    first = driver.launch()
    again(launcher)(5)
    assert driver.launch() == first
    with pytest.raises(kl.ArgumentValueError, match="k: .*stream.*configure it there"):
        pickle.dumps(kernel.configure(1, 1, stream=driver.new_stream(0)))


def test_what_is_pickled_together_shares_one_new_module():
    module = kl.Module(MODULE, ["add", "get"])
    module.set_global("step", 5, device="cpu")
    with pytest.raises(kl.ArgumentValueError, match="step was set for one device"):
        pickle.dumps(module["add"])
    module.set_global("step", 5)
    parts = [module["add"].configure(1, 1, device="cpu"), module, module["get"]]
    for add, copied, get in (again(parts), again(parts[::-1])[::-1]):
        add()
        assert result(get[1, 1])[0] == copied.get_global("total", device="cpu") == 5
    assert module.get_global("total", device="cpu") == 0


def test_a_loaded_binary_travels_whole(tmp_path, driver):
    path = tmp_path / "k.cubin"
    path.write_bytes(build(kl.Kernel("__global__ void k(short) {}", "k"))[0].binary)
    saved = pickle.dumps(kl.Module.load(path)["k"][1, 1])
    path.unlink()
    pickle.loads(saved)(3)
    assert driver.launch().parameters == [b"\3\0"]


@pytest.mark.parametrize("there", ["absent", "different"])
def test_headers_travel_and_hit_the_same_entry(tmp_path, cache, there):
    app = tmp_path / "app"
    headers = {
        "src/k.cu": '#include "../common/a.h"\n#include <b.h>\n' + FILL,
        "common/a.h": "#define A 2",
        "include/b.h": "#define VALUE (A * C)",
        "first.h": "#define C 3",
    }
    for name, text in headers.items():
        (app / name).parent.mkdir(parents=True, exist_ok=True)
        (app / name).write_text(text)
    options = [f"-I{app}/include", f"--pre-include={app}/first.h"]
    kernel = kl.Kernel.from_file(app / "src/k.cu", "fill<int>", options=options)
    assert result(kernel[1, 1]) == [6, 0]
    saved = pickle.dumps(kernel)
    if there == "absent":
        shutil.rmtree(app)
    else:
        (app / "common/a.h").write_text("#define A 100")
    before = kl.cache.stats().compiles
    assert result(again(pickle.loads(saved))[1, 1]) == [6, 0]
    assert kl.cache.stats().compiles == before
    kl.cache.clear()
    assert result(pickle.loads(saved)[1, 1]) == [6, 0]


def test_a_header_that_only_kernlets_own_include_travels_too(tmp_path):
    (tmp_path / "cuda/std").mkdir(parents=True)
    (tmp_path / "cuda/std/cstdint").write_text("using Value = short;")
    kernel = kl.Kernel(
        "#include <cstdint>\n__global__ void k(Value) {}", "k", include_dirs=[tmp_path]
    )
    saved = pickle.dumps(kernel)
    shutil.rmtree(tmp_path / "cuda")
    assert build(pickle.loads(saved))[0].signature == ("short",)


def test_a_large_library_must_be_installed_there(tmp_path):
    (tmp_path / "big.h").write_text("// A long comment.\n" * 300_000)
    saved = pickle.dumps(kl.Kernel("#include <big.h>\n" + FILL, "fill", include_dirs=[tmp_path]))
    assert len(saved) < 2000
    assert pickle.loads(saved).name == "fill"
    (tmp_path / "big.h").unlink()
    with pytest.raises(kl.SetupError, match=f"headers are missing.*{tmp_path}"):
        pickle.loads(saved)


def test_damaged_and_newer_pickles_are_refused():
    for thing in (kl.Kernel(FILL, "fill"), kl.Module(MODULE, ["add"])):
        load, (saved,) = thing.__reduce__()
        with pytest.raises(kl.ArgumentValueError, match="not a whole saved"):
            load(saved.replace(b"void", b"voie"))
        with pytest.raises(kl.ArgumentValueError, match="format 2.*Upgrade"):
            load(with_version(saved, 2))
    load, (version, *rest) = kl.Kernel(FILL, "fill")[1, 1].__reduce__()
    with pytest.raises(kl.ArgumentValueError, match="format 2.*Upgrade"):
        load(version + 1, *rest)


def test_pickles_of_format_1_open():
    stored = pickle.loads((ROOT / "tests/stored/pickle_1").read_bytes())
    assert result(stored["kernel"][1, 2], np.float32) == [18, 18]
    assert result(stored["launcher"]) == [6, 6]
    stored["add"]()
    assert result(stored["module"]["get"][1, 1]) == [5, 0]


def test_spawned_workers_compile_once_in_all(cache):
    code = f"""
        import multiprocessing, kernlet as kl
        kernel = kl.Kernel({FILL!r}, "fill<int>", defines={{"VALUE": 1}})
        task = "kernel.compile(arch='sm_80') and __import__('kernlet').cache.stats().compiles"
        with multiprocessing.get_context("spawn").Pool(3, maxtasksperchild=1) as pool:
            print(sum(pool.starmap(eval, [(task, {{"kernel": kernel}})] * 3, chunksize=1)))
    """
    assert run_python(code) == "1\n"


def test_the_ray_example(cache, tmp_path):
    output = run(sys.executable, ROOT / "examples/ray_cluster.py", HOME=tmp_path)
    assert "4 workers gave the right result. Compiles: 1; read from the cache: 3." in output


def test_a_damaged_launcher_is_refused():
    launcher = kl.Kernel(FILL, "fill")[77, 1]
    with pytest.raises(kl.ArgumentValueError, match="damaged"):
        pickle.loads(pickle.dumps(launcher).replace(b"KMK\1", b"KNK\1"))
    load, (version, kernel, _) = launcher.__reduce__()
    for arguments in [(version, kernel, {"grit": 1}), (version, None, {}), (None, kernel, {})]:
        with pytest.raises(kl.ArgumentValueError, match="damaged"):
            load(*arguments)


def test_a_gemm_function_that_was_stored_by_its_modules_name():
    code = r"""
        import pickle
        print(pickle.loads(b"ckernlet.gemm._products\nquantize_nvfp4\n.").__name__)
    """
    assert run_python(code) == "quantize_nvfp4\n"
