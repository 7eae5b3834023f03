"""The linear layers of public models, and seeded draws from them."""

import random
from typing import NamedTuple

FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT = KINDS = "Forward", "Input gradient", "Weight gradient"
MOST_TOKENS, LEAST_TRAINING_TOKENS = 16384, 512


class Gemm(NamedTuple):
    """`x @ w.T`, `dy @ w` or `dy.T @ x`, as (M, K) by (K, N)."""

    m: int
    n: int
    k: int
    kind: str = FORWARD


class Model(NamedTuple):
    width: int
    # The width of all the query heads together, and of all the key heads.
    queries: int
    keys: int
    mlp: int
    vocabulary: int = 0
    experts: int = 0
    # Any other layers, as (outputs, inputs).
    others: tuple[tuple[int, int], ...] = ()

    def layers(self, shards: int, rank: int) -> list[tuple[int, int]]:
        """(outputs, inputs) on one of `shards` tensor-parallel GPUs.

        One is half of a low-rank adapter: the projection down to `rank`, or up from `-rank`.
        """
        width, queries, mlp = self.width, self.queries // shards, self.mlp // shards
        attention = queries + 2 * max(self.keys // shards, min(self.keys, 128))
        layers = [(attention, width), (width, queries), (mlp, width), (width, mlp)]
        layers += [(2 * mlp, width), (self.keys, width), *self.others]
        layers += [(self.vocabulary // shards, width), (self.experts, width)]
        layers.append((rank, width) if rank > 0 else (width, -rank))
        return [(n, k) for n, k in layers if n > 0 and k > 0 and n % 8 == k % 8 == 0]


LATENT_ATTENTION = (1536, 7168), (24576, 1536), (576, 7168), (32768, 512), (18432, 7168)
MODELS = {
    "Llama 2 7B": Model(4096, 4096, 4096, 11008, 32000),
    "Llama 3 8B": Model(4096, 4096, 1024, 14336, 128256),
    "Llama 3 70B": Model(8192, 8192, 1024, 28672, 128256),
    "Llama 3.2 1B": Model(2048, 2048, 512, 8192, 128256),
    "Qwen2.5 0.5B": Model(896, 896, 128, 4864, 151936),
    "Qwen2.5 7B": Model(3584, 3584, 512, 18944, 152064),
    "Qwen3 4B": Model(2560, 4096, 1024, 9728, 151936),
    "Qwen3 32B": Model(5120, 8192, 1024, 25600, 151936),
    "Qwen3 30B-A3B": Model(2048, 4096, 512, 768, 151936, 128),
    "Mixtral 8x7B": Model(4096, 4096, 1024, 14336, 32000, 8),
    "Mistral NeMo": Model(5120, 4096, 1024, 14336, 131072),
    "DeepSeek V3": Model(7168, 16384, 0, 2048, 129280, 256, LATENT_ATTENTION),
    "gpt-oss 20B": Model(2880, 4096, 512, 2880, 201088, 32),
    "Gemma 2 2B": Model(2304, 2048, 1024, 9216, 256000),
    "Gemma 3 27B": Model(5376, 4096, 2048, 21504, 262208),
    "Phi-3 mini": Model(3072, 3072, 3072, 8192, 32064),
    "Falcon 7B": Model(4544, 4544, 64, 18176, 65024),
    "SmolLM2 135M": Model(576, 576, 192, 1536, 49152),
    "GPT-2 XL": Model(1600, 1600, 1600, 6400),
    "Pythia 160M": Model(768, 768, 768, 3072, 50304),
    "BERT large": Model(1024, 1024, 1024, 4096),
    "MiniLM L6": Model(384, 384, 384, 1536),
    "T5 XXL": Model(4096, 4096, 4096, 10240, 32128),
    "Whisper large": Model(1280, 1280, 1280, 5120),
    "ViT-B/16": Model(768, 768, 768, 3072, 1000),
    "SigLIP so400m": Model(1152, 1152, 1152, 4304),
    "DINOv2 giant": Model(1536, 1536, 1536, 4096),
    "FLUX.1": Model(3072, 3072, 3072, 12288),
}
# The cost model is fitted on these, and never on a layer of those above.
FITTING_MODELS = {
    "Llama 2 13B": Model(5120, 5120, 5120, 13824, 32000),
    "Llama 3.2 3B": Model(3072, 3072, 1024, 8192, 128256),
    "Llama 3.1 405B": Model(16384, 16384, 1024, 53248, 128256),
    "LLaMA 33B": Model(6656, 6656, 6656, 17920, 32000),
    "TinyLlama": Model(2048, 2048, 256, 5632, 32000),
    "Qwen2.5 1.5B": Model(1536, 1536, 256, 8960, 151936),
    "Qwen2.5 3B": Model(2048, 2048, 256, 11008, 151936),
    "Qwen2.5 72B": Model(8192, 8192, 1024, 29568, 152064),
    "Qwen3 0.6B": Model(1024, 2048, 1024, 3072, 151936),
    "Qwen3 14B": Model(5120, 5120, 1024, 17408, 151936),
    "Qwen3 235B-A22B": Model(4096, 8192, 512, 1536, 151936, 128),
    "Mixtral 8x22B": Model(6144, 6144, 1024, 16384, 32768, 8),
    "DeepSeek V2 Lite": Model(2048, 2048, 0, 1408, 102400, 64, ((576, 2048), (4096, 512))),
    "GLM-4 9B": Model(4096, 4096, 256, 13696, 151552),
    "Yi 34B": Model(7168, 7168, 1024, 20480, 64000),
    "Gemma 3 270M": Model(640, 1024, 256, 2048, 262144),
    "Gemma 3 1B": Model(1152, 1024, 256, 6912, 262144),
    "Gemma 3 12B": Model(3840, 4096, 2048, 15360, 262208),
    "Gemma 2 27B": Model(4608, 4096, 2048, 36864, 256000),
    "Phi-2": Model(2560, 2560, 2560, 10240, 51200),
    "OpenLLaMA 3B": Model(3200, 3200, 3200, 8640, 32000),
    "GPT-NeoX 20B": Model(6144, 6144, 6144, 24576, 50432),
    "SmolLM2 360M": Model(960, 960, 320, 2560, 49152),
    "Pythia 70M": Model(512, 512, 512, 2048, 50304),
    "BERT mini": Model(256, 256, 256, 1024),
    "DeiT tiny": Model(192, 192, 192, 768, 1000),
    "ViT-g/14": Model(1408, 1408, 1408, 6144),
    "ViT-bigG/14": Model(1664, 1664, 1664, 8192),
}
SHARDS = 1, 1, 1, 2, 4, 8
RANKS = 8, 16, 32, 64, 128, -8, -16, -32, -64, -128


def draw(seed: int, count: int, fitting: bool = False) -> list[Gemm]:
    """`count` layers with log-uniform tokens. Those with enough tokens also give both gradients."""
    held_out = {
        layer
        for model in MODELS.values()
        for shards in SHARDS
        for rank in RANKS
        for layer in model.layers(shards, rank)
    }
    pick, gemms = random.Random(seed), []
    while count > 0:
        model = pick.choice([*(FITTING_MODELS if fitting else MODELS).values()])
        shards = pick.choice(SHARDS) if model.width >= 4096 else 1
        n, k = pick.choice(model.layers(shards, pick.choice(RANKS)))
        tokens = round(MOST_TOKENS ** pick.random())
        if fitting and (n, k) in held_out:
            continue
        count -= 1
        gemms.append(Gemm(tokens, n, k))
        if tokens >= LEAST_TRAINING_TOKENS:
            gemms += [Gemm(tokens, k, n, INPUT_GRADIENT), Gemm(n, k, tokens, WEIGHT_GRADIENT)]
    return gemms
