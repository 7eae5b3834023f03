import os

import heat
import mlp
import pytest
import suite
import torch_autograd

import kernlet as kl


@pytest.mark.parametrize("example", suite.EXAMPLES)
def test_the_example_matches_numpy(run, example):
    example(run)


@pytest.mark.parametrize(
    ("program", "last"), [(heat, "Traces: 1."), (mlp, "Traces: 1."), (torch_autograd, "are right.")]
)
def test_the_program_checks_itself(program, last, capsys, monkeypatch):
    if not os.environ.get("KERNLET_TEST_GPU"):
        monkeypatch.setattr(kl, "gpu_count", lambda: 0)  # The stand-in's GPUs run nothing.
    program.main()
    assert capsys.readouterr().out.strip().endswith(last)
