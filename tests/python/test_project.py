"""Rules of the source tree."""

import ast
import importlib
import re
import sys

import kernlet
from support import ROOT, run

# Each layer may use those of the earlier rows.
LAYERS = [
    {"base"},
    {"os"},
    {"cuda", "compile", "cache", "cpu", "expr"},
    {"jit"},
    {"check"},
    {"launch"},
    {"sequence", "tune"},
    {"gemm"},
]
# Released headers keep their paths, whichever layer they belong to.
OWNERS = {
    "kernlet/launch/argument.h": "jit",
    "kernlet/launch/compiled_kernel.h": "jit",
    "kernlet/launch/placeholder.h": "sequence",
    "kernlet/launch/sequence.h": "sequence",
}


def layer_of(header):
    return OWNERS.get(header, header.removeprefix("kernlet/").partition("/")[0])


def test_a_layer_includes_only_those_below_it():
    height = {layer: index for index, row in enumerate(LAYERS) for layer in row} | {"detail": -1}
    files = [*ROOT.glob("src/*/**/*.[hc]*"), *ROOT.glob("include/kernlet/*/**/*.h")]
    assert len(files) > 30
    for file in files:
        top, _, name = file.relative_to(ROOT).as_posix().partition("/")
        layer = layer_of(name)
        for header in re.findall(r'(?m)^#include "(.*)"', file.read_text()):
            used = layer_of(header)
            assert used == layer or height[used] < height[layer], f"{file} includes {header}"
            assert top == "src" or header.startswith("kernlet/"), f"{file} includes {header}"


def test_what_the_gpu_tests_import_from_support_exists():
    """They cannot be collected with no GPU, so a stale name would show only on one."""
    imports = [
        (node.module, alias.name)
        for file in ROOT.glob("tests/gpu/*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("support")
        for alias in node.names
    ]
    assert len(imports) > 20
    assert [x for x in imports if not hasattr(importlib.import_module(x[0]), x[1])] == []


def test_the_stubs_match_the_extension():
    code = "import kernlet._core as c; print(*(n for n in vars(c) if n[0] != '_'))"
    stub = (ROOT / "python/kernlet/_core.pyi").read_text()
    declared = set(re.findall(r"(?m)^(?:class |def )?([A-Za-z]\w*)[(:]", stub))
    assert declared == set(run(sys.executable, "-c", code).split())


def test_both_builds_have_one_version():
    assert f'version = "{kernlet.__version__}"' in (ROOT / "pyproject.toml").read_text()
