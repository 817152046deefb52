"""Measures a transformers model with our attention, beside its "sdpa" implementation.

The model has the shape of Llama 3.2 1B, and random weights.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from contest import OURS, Call, host_seconds, race, run_suites, table
from transformers import AutoModelForCausalLM, LlamaConfig

import flash_kernels.transformers

IMPLEMENTATIONS = {OURS: flash_kernels.transformers.register(), "sdpa": "sdpa"}
CONFIG: dict[str, Any] = {
    "vocab_size": 128256,
    "hidden_size": 2048,
    "intermediate_size": 8192,
    "num_hidden_layers": 16,
    "num_attention_heads": 32,
    "num_key_value_heads": 8,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
    "eos_token_id": None,
    "pad_token_id": 0,
}
NEW_TOKENS = 32


def batch_of(batch: int, length: int, padded: bool) -> dict[str, torch.Tensor]:
    """Padding is on the left, and takes up to half of a row."""
    starts = torch.linspace(0, length // 2 if padded else 0, batch, device="cuda")
    return {
        "input_ids": torch.randint(1, CONFIG["vocab_size"], (batch, length), device="cuda"),
        "attention_mask": (torch.arange(length, device="cuda") >= starts[:, None]).long(),
    }


def compare() -> None:
    with torch.device("cuda"):
        model = AutoModelForCausalLM.from_config(LlamaConfig(**CONFIG), dtype=torch.bfloat16)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6, fused=True)

    def train(inputs: dict[str, torch.Tensor]) -> None:
        model.train()(**inputs, labels=inputs["input_ids"], use_cache=False).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    def generate(inputs: dict[str, torch.Tensor]) -> None:
        model.eval().generate(**inputs, max_new_tokens=NEW_TOKENS, do_sample=False)

    def run(name: str, task: Callable[[Any], None], inputs: Any) -> None:
        model.config._attn_implementation = IMPLEMENTATIONS[name]
        task(inputs)
        torch.cuda.synchronize()

    def once(call: Call, _repeats: int) -> float:
        return host_seconds(call, 1)

    title = "The shape of Llama 3.2 1B, milliseconds"
    results = table("model", title, "task", "batch", "length", "padded", *IMPLEMENTATIONS)
    tasks = {train: "training step", generate: f"generating {NEW_TOKENS} tokens"}
    for task, batch, length, padded in [
        (train, 2, 4096, False),
        (train, 8, 1024, True),
        (generate, 1, 512, False),
        (generate, 16, 2048, True),
    ]:
        inputs = batch_of(batch, length, padded)
        calls = {name: partial(run, name, task, inputs) for name in IMPLEMENTATIONS}
        times = (1e3 * each for each in race(calls, once, rounds=7).values())
        results.add(tasks[task], batch, length, padded, *times)


if __name__ == "__main__":
    run_suites(__doc__, {"llama": compare})
