"""examples/generate.py, on a public model that is downloaded from Hugging Face."""

import generate
import torch
import transformers

from support.compressed import compress


def test_a_four_bit_checkpoint_generates_text(tmp_path):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer.save_pretrained(tmp_path)
    theirs.config.save_pretrained(tmp_path)
    compress(theirs, {"num_bits": 4, "group_size": 32, "symmetric": False}, tmp_path, ["lm_head"])

    ours = generate.load(tmp_path, "cpu", torch.float32)
    assert sum(isinstance(x, generate.QuantizedLinear) for x in ours.modules()) == 30 * 7
    tokens = tokenizer("The capital of France is", return_tensors="pt").input_ids
    with torch.no_grad():
        torch.testing.assert_close(ours(tokens).logits, theirs(tokens).logits, rtol=0, atol=1e-3)
    assert "Paris" in generate.generate(ours, tmp_path, "What is the capital of France?", 8)
