import os

import pytest

# Otherwise torch.compile builds a program for each of the CPU's instruction sets, to try it.
os.environ["TORCHINDUCTOR_VEC_ISA_OK"] = "0"


@pytest.fixture(scope="session", autouse=True)
def _cache_of_this_run(tmp_path_factory):
    """The user's own cache is neither read nor filled. The workers of one run share this one."""
    folder = tmp_path_factory.getbasetemp()
    folder = folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("KERNLET_CACHE_DIR", str(folder / "kernels"))
        patch.delenv("KERNLET_CACHE_SIZE", raising=False)
        yield


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """A cache folder that does not exist yet, for this process and its children."""
    monkeypatch.setenv("KERNLET_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"
