"""4-bit weights beside Humming and bfloat16: single layers, experts, and a whole decode step."""

import copy
import importlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
import transformers

from benchmarks import experts, report
from benchmarks.gemms import normal, stage
from benchmarks.layers import MODELS
from benchmarks.ratios import Ratios, copies_of, microseconds, over, summary
from kernlet import gemm

sys.path.append(str(report.ROOT / "examples"))
import generate
import moe

NAMES = "Llama 3 8B", "Llama 3 70B", "Qwen2.5 7B", "Qwen3 32B", "Gemma 3 27B", "Phi-3 mini"
TOKENS = 1, 4, 16, 64, 256, 1024, 4096
GPT_OSS = experts.Model("gpt-oss-20b", 32, 4, 2880, 2880)
LLAMA_8B = transformers.LlamaConfig(
    hidden_size=4096,
    intermediate_size=14336,
    num_hidden_layers=32,
    num_attention_heads=32,
    num_key_value_heads=8,
    vocab_size=128256,
)
CONTEXT = 512
# Each contender quantises the same weights in its own way.
TOLERANCE = 0.25
HUMMING, STREAM, CUBLAS, EXPERTS, DECODE = TITLES = (
    "int4 in groups of 128, over Humming",
    "TB/s of weights of 25 MB or more, up to 16 tokens",
    "int4 at 4096 tokens, over cuBLAS in bfloat16",
    "MXFP4 experts at 16 tokens, over `torch._grouped_mm` in bfloat16",
    "A decode step of an 8B model, over bfloat16",
)


def humming_layer(w: torch.Tensor) -> Any:
    layer = importlib.import_module("humming.layer").HummingLayer(
        shape_n=w.shape[0],
        shape_k=w.shape[1],
        weight_config={"dtype": "uint4", "group_size": 128},
        torch_dtype=w.dtype,
    )
    layer.cuda().load_from_unquantized(w)
    layer.transform()
    return layer


def dense(n: int, k: int) -> Iterator[tuple[str, Ratios]]:
    copies = copies_of(n * k // 2)
    plain = [normal(n, k).mul_(k**-0.5) for _ in range(copies)]
    packed = [gemm.quantize(w, "int4").T for w in plain]
    layers = [humming_layer(w) for w in plain]

    def ratios(m: int) -> Ratios:
        x, out, their_out = normal(m, k), normal(m, n), normal(m, n)

        def ours(i: int) -> Any:
            return gemm.matmul(x, packed[i], out=out)

        def humming(i: int) -> torch.Tensor:
            layers[i](x, outputs=their_out)
            return their_out

        peers: dict[str, Any] = {HUMMING: (humming, ...)}
        if m == TOKENS[-1]:
            peers[CUBLAS] = (lambda i: torch.mm(x, plain[i].T, out=their_out), ...)
        yield from over(peers, ours, copies, TOLERANCE)
        if m <= 16 and packed[0].nbytes >= 25e6:
            time = np.median(microseconds({STREAM: ours}, copies)[STREAM])
            yield STREAM, float(packed[0].nbytes / time / 1e6)

    return ((f"{m} x {n} x {k}", ratios(m)) for m in TOKENS)


def grouped(n: int, k: int) -> Ratios:
    chosen = experts.uneven_choices(GPT_OSS, 16)
    ends, x = moe.route(chosen, GPT_OSS.experts).ends, normal(chosen.numel(), k)
    copies = copies_of(len(chosen.unique()) * n * k // 2)
    plain = [normal(GPT_OSS.experts, n, k).mul_(k**-0.5) for _ in range(copies)]
    packed, out = [gemm.quantize(w, "mxfp4").mT for w in plain], normal(len(x), n)
    return over(
        {EXPERTS: (lambda i: torch._grouped_mm(x, plain[i].mT, ends), ...)},
        lambda i: gemm.matmul(gemm.Grouped(x, ends), packed[i], out=out),
        copies,
        TOLERANCE,
    )


def quantized(model: Any) -> Any:
    """The head stays in bfloat16, as it does in checkpoints."""
    model = copy.deepcopy(model)
    for name, layer in list(model.model.named_modules()):
        if isinstance(layer, torch.nn.Linear):
            weight = gemm.quantize(layer.weight.detach(), "int4")
            model.model.set_submodule(name, generate.QuantizedLinear(weight))
    return model


def decode_step(model: Any) -> Callable[[int], torch.Tensor]:
    """One more token of one sequence, after a prompt that fills half of its cache."""
    cache = transformers.StaticCache(model.config, max_cache_len=2 * CONTEXT)
    tokens = torch.arange(CONTEXT, device=model.device)[None]
    position = tokens[:, -1:] + 1
    mask = torch.arange(2 * CONTEXT, device=model.device).view(1, 1, 1, -1) <= CONTEXT

    @torch.no_grad()
    def step(_: int) -> Any:
        return model(tokens[:, :1], mask, position, past_key_values=cache).logits

    with torch.no_grad():
        model(tokens, past_key_values=cache)
    return step


def decode() -> Ratios:
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(LLAMA_8B, dtype=torch.bfloat16)
    models = {"bfloat16": model.eval(), "int4": quantized(model)}
    torch.cuda.synchronize()
    with torch.cuda.stream(stage().stream):
        steps = {name: decode_step(each) for name, each in models.items()}
        for step in steps.values():
            step(0)
    times = microseconds(steps, 1)
    for name, each in times.items():
        print(f"{1e6 / np.median(each):.0f} tokens a second in {name}")
    yield DECODE, float(np.median(times["bfloat16"] / times["int4"]))


def cases() -> Iterator[tuple[str, Ratios]]:
    sizes = {
        size
        for model in map(MODELS.__getitem__, NAMES)
        for size in [
            (model.queries + 2 * model.keys, model.width),
            (model.width, model.queries),
            (2 * model.mlp, model.width),
            (model.width, model.mlp),
        ]
    }
    for n, k in sorted(sizes):
        yield from dense(n, k)
    yield "gate and up", grouped(2 * GPT_OSS.hidden, GPT_OSS.width)
    yield "down", grouped(GPT_OSS.width, GPT_OSS.hidden)
    yield f"a context of {CONTEXT}", decode()


def main() -> None:
    report.publish(
        "packed",
        report.machine("torch", "humming-kernels", gpu=torch.cuda.get_device_name()),
        summary(TITLES, cases()),
    )
