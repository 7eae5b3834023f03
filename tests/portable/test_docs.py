"""The manual's programs run, and its links and reference are whole."""

import re

import pytest

import kernlet as kl
from support import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(
    "page",
    [
        "tutorial",
        "epilogues",
        "training",
        "groups",
        "quantization",
        "sequences",
        "frameworks",
        "migrating",
    ],
)
def test_the_code_of_a_page_runs(page):
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.S)
    assert "assert" in blocks[-1]
    exec("\n".join(blocks), {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles
            ]


def test_the_reference_has_every_public_name():
    words = set(
        re.findall(r"\w+", " ".join(re.findall(r"`[^`]*`", (ROOT / "docs/api.md").read_text())))
    )
    names = {
        name for module in (kl, kl.gemm, kl.cache, kl.torch, kl.jax) for name in module.__all__
    }
    for kind in (
        kl.Kernel,
        kl.CompiledKernel,
        kl.Module,
        kl.DeviceArray,
        kl.Sequence,
        kl.gemm.Fused,
    ):
        names |= {name for name in dir(kind) if name[0] != "_"}
    assert names - words == {"gemm"}
