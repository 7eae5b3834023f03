"""Rules of the source tree."""

import re
import sys

import kernlet
from support import ROOT, run

MAY_USE = {
    "base": set(),
    "cuda": {"base"},
    "compile": {"base"},
    "cache": {"base"},
    "cpu": {"base"},
    "launch": {"base", "cuda", "compile", "cache", "cpu"},
    "gemm": {"base", "cuda", "compile", "cache", "launch"},
}


def test_a_layer_includes_only_those_below_it():
    files = [*ROOT.glob("src/*/**/*.[hc]*"), *ROOT.glob("include/kernlet/*/**/*.h")]
    assert len(files) > 30
    for file in files:
        public = "include" in file.relative_to(ROOT).parts
        layer = file.relative_to(ROOT).parts[2 if public else 1]
        for prefix, used in re.findall(r'(?m)^#include "(kernlet/)?(\w+)/', file.read_text()):
            assert used in MAY_USE[layer] | {layer, "detail"}, file
            assert prefix or not public, f"{file} includes a private header"


def test_the_stubs_match_the_extension():
    code = "import kernlet._core as c; print(*(n for n in vars(c) if n[0] != '_'))"
    stub = (ROOT / "python/kernlet/_core.pyi").read_text()
    declared = set(re.findall(r"(?m)^(?:class |def )?([A-Za-z]\w*)[(:]", stub))
    assert declared == set(run(sys.executable, "-c", code).split())


def test_both_builds_have_one_version():
    assert f'version = "{kernlet.__version__}"' in (ROOT / "pyproject.toml").read_text()
