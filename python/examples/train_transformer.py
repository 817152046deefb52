"""Trains a small transformer twice, with flash_kernels and with PyTorch's attention.

Prints both losses for each step, and fails if they differ by more than bfloat16 explains.
"""

import argparse
import sys
from collections.abc import Callable

import torch
from torch import nn
from torch.nn import functional

from flash_kernels import flash_attn_func

VOCABULARY, WIDTH, LAYERS = 64, 256, 2
HEADS, KV_HEADS, HEAD_DIM = 4, 2, 64
BATCH, LENGTH = 8, 192
TOLERANCE = 0.02

Attention = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


def flash_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    out: torch.Tensor = flash_attn_func(q, k, v, causal=True)
    return out


def torch_attention(q: torch.Tensor, k: torch.Tensor, v: torch.Tensor) -> torch.Tensor:
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    out = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
    return out.transpose(1, 2)


class Block(nn.Module):
    def __init__(self, attention: Attention) -> None:
        super().__init__()
        self.attention = attention
        qkv_width = (HEADS + 2 * KV_HEADS) * HEAD_DIM
        self.to_qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, qkv_width))
        self.from_heads = nn.Linear(HEADS * HEAD_DIM, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        heads = self.to_qkv(x).unflatten(-1, (-1, HEAD_DIM))
        q, k, v = heads.split([HEADS, KV_HEADS, KV_HEADS], dim=2)
        x = x + self.from_heads(self.attention(q, k, v).flatten(2))
        out: torch.Tensor = x + self.mlp(x)
        return out


def train(attention: Attention, steps: int, device: str) -> list[float]:
    """Returns the losses. Each sequence draws on its own four tokens, which only attention sees."""
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Embedding(VOCABULARY, WIDTH),
        *(Block(attention) for _ in range(LAYERS)),
        nn.LayerNorm(WIDTH),
        nn.Linear(WIDTH, VOCABULARY),
    ).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    losses = []
    for _ in range(steps):
        alphabets = torch.randint(VOCABULARY, (BATCH, 4))
        tokens = alphabets.gather(1, torch.randint(4, (BATCH, LENGTH + 1))).to(device)
        with torch.autocast(device, torch.bfloat16):
            logits = model(tokens[:, :-1])
        loss = functional.cross_entropy(logits.float().flatten(0, 1), tokens[:, 1:].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    args = parser.parse_args()

    ours = train(flash_attention, args.steps, args.device)
    theirs = train(torch_attention, args.steps, args.device)
    print("step  flash_kernels  PyTorch")
    for step, (our, their) in enumerate(zip(ours, theirs, strict=True)):
        print(f"{step:4}  {our:13.4f}  {their:7.4f}")
        if not abs(our - their) <= TOLERANCE:
            sys.exit(f"the losses differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
