"""Generates text from a quantised checkpoint of a Llama, Qwen or Mistral model.

python examples/generate.py FOLDER "What is a GEMM?"

The folder has config.json, the safetensors files and the tokenizer, as GPTQModel, AutoAWQ,
compressed-tensors or ModelOpt saves them. It needs transformers. No weight is ever held in more
bits than the checkpoint has.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file

import kernlet as kl
from kernlet import gemm

linear = gemm.fused(lambda acc, bias: acc + bias)


class QuantizedLinear(torch.nn.Module):
    def __init__(self, weight: gemm.Quantized, bias: torch.Tensor | None = None) -> None:
        super().__init__()
        self.transposed, self.bias = weight.T, bias

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return linear(x, self.transposed, self.bias)


def tensors_by_module(folder: Path) -> dict[str, dict[str, torch.Tensor]]:
    modules: dict[str, dict[str, torch.Tensor]] = defaultdict(dict)
    for path in sorted(folder.glob("*.safetensors")):
        for name, tensor in load_file(path).items():
            module, _, last = name.rpartition(".")
            modules[module][last] = tensor
    return modules


def load(folder: Path, device: str, dtype: torch.dtype) -> Any:
    quantization = json.loads((folder / "config.json").read_text())["quantization_config"]
    config = transformers.AutoConfig.from_pretrained(folder)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype)
    for name, stored in tensors_by_module(folder).items():
        tensors = {last: tensor.to(device) for last, tensor in stored.items()}
        if tensors.keys() <= {"weight", "bias"}:
            plain = {last: tensor.to(dtype) for last, tensor in tensors.items()}
            model.get_submodule(name).load_state_dict(plain, assign=True)
        else:
            weight = gemm.load_quantized(tensors, quantization)
            model.set_submodule(name, QuantizedLinear(weight, tensors.get("bias")))
    # A checkpoint has neither a tied head nor the rotary frequencies.
    if config.tie_word_embeddings:
        model.lm_head.weight = model.model.embed_tokens.weight
    model.model.rotary_emb = type(model.model.rotary_emb)(config).to(device)
    return model.eval()


def generate(model: Any, folder: Path, question: str, most_tokens: int) -> str:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    prompt = tokenizer.apply_chat_template(
        [{"role": "user", "content": question}], add_generation_prompt=True, return_tensors="pt"
    ).to(model.device)
    tokens = model.generate(**prompt, max_new_tokens=most_tokens, do_sample=False)
    return tokenizer.decode(tokens[0, prompt.input_ids.shape[1] :], skip_special_tokens=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    parser.add_argument("--tokens", type=int, default=64)
    arguments = parser.parse_args()
    device, dtype = ("cuda", torch.bfloat16) if kl.gpu_count() else ("cpu", torch.float32)
    model = load(arguments.folder, device, dtype)
    print(generate(model, arguments.folder, arguments.question, arguments.tokens))


if __name__ == "__main__":
    main()
