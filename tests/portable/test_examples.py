import copy
import os

import heat
import llama
import mlp
import moe
import pytest
import suite
import torch
import torch_autograd
import transformers

import kernlet as kl


@pytest.mark.parametrize("example", suite.EXAMPLES)
def test_the_example_matches_numpy(run, example):
    example(run)


@pytest.mark.parametrize(
    ("program", "last"),
    [
        (heat, "Traces: 1."),
        (mlp, "Traces: 1."),
        (torch_autograd, "are right."),
        (moe, "are right."),
    ],
)
def test_the_program_checks_itself(program, last, capsys, monkeypatch):
    if not os.environ.get("KERNLET_TEST_GPU"):
        monkeypatch.setattr(kl, "gpu_count", lambda: 0)  # The stand-in's GPUs run nothing.
    program.main()
    assert capsys.readouterr().out.strip().endswith(last)


@pytest.mark.parametrize("has_biases", [False, True])
def test_a_llama_trains_as_it_did(device, has_biases):
    sizes = {"hidden_size": 32, "intermediate_size": 72, "num_hidden_layers": 2, "vocab_size": 100}
    biases = {"attention_bias": has_biases, "mlp_bias": has_biases}
    torch.manual_seed(0)
    config = transformers.LlamaConfig(num_attention_heads=2, **sizes, **biases)
    model = transformers.LlamaForCausalLM(config).to(device)
    tokens = torch.randint(100, (2, 9), device=device)
    swapped = llama.swap_layers(copy.deepcopy(model))
    llama.fused_loss(swapped, tokens).backward()
    llama.plain_loss(model, tokens).backward()
    torch.testing.assert_close(
        *({name: p.grad for name, p in x.named_parameters()} for x in (swapped, model))
    )
    model.zero_grad()
    llama.compare(model, tokens, steps=3)
