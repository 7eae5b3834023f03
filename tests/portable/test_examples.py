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


@pytest.mark.parametrize(("tokens", "top"), [(0, 2), (1, 3), (2900, 3)])
def test_routing_is_a_stable_sort_with_unknown_experts_last(device, tokens, top):
    chosen = torch.randint(-1, 7, (tokens, top), generator=torch.Generator().manual_seed(0))
    owners, choices = chosen.masked_fill(chosen < 0, 5).clamp(max=5).flatten().sort(stable=True)
    routing = moe.route(chosen.to(device), 5)
    assert routing.ends.tolist() == [(owners <= expert).sum() for expert in range(5)]
    assert routing.choices.flatten().tolist() == choices.tolist()
    assert routing.tokens.tolist() == (choices // top).tolist()
    assert routing.rows.flatten().tolist() == choices.argsort().tolist()


@pytest.mark.parametrize(("width", "offset"), [(1040, 0), (1040, 1), (131, 0)])
def test_rows_are_summed_at_any_alignment(device, width, offset):
    x = torch.arange(6 * width + offset, device=device).remainder(61).half()[offset:].view(6, width)
    rows = torch.tensor([[4, 0, 2], [1, 5, 3]], dtype=torch.int32, device=device)
    assert torch.equal(moe.sum_rows(x, rows, 3, width), x[rows].sum(1))


def test_a_compiled_expert_layer_gives_the_same_bits(device):
    torch.manual_seed(0)
    shapes = (5, 16), (5, 2), (3, 16, 16), (3, 16, 8)
    x, *others = leaves = [torch.randn(s, device=device, requires_grad=True) for s in shapes]
    chosen = torch.randint(3, (5, 2), device=device)
    compiled = torch.compile(moe.expert_layer, backend="aot_eager", fullgraph=True)
    results = [layer(x, chosen, *others) for layer in (moe.expert_layer, compiled)]
    outcomes = [(y, *torch.autograd.grad(y, leaves, x)) for y in results]
    torch.testing.assert_close(*outcomes, rtol=0, atol=0)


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
