"""Sets ebm's speed on a GPU beside PyTorch's: ebm-bench | python3 bench/gpu.py

PyTorch does the same work on the same shapes, in eager mode with bfloat16, SDPA, joined projections and fused AdamW.
A training step is the cGTE loss over mean-pooled states, clipping and an update of weights that are kept in f32.
"""

import argparse
import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

WARM_UP_ROUNDS = 2


@dataclass
class Figures:
    """A line from ebm-bench."""

    shape: str
    pairs: int
    length: int
    vocabulary: int
    width: int
    layers: int
    mlp_width: int
    heads: int
    key_heads: int
    head_width: int
    training: float
    embedding: float


class Transformer:
    """Qwen2 with bidirectional attention and random weights."""

    def __init__(self, of: Figures, device: str, dtype: torch.dtype) -> None:
        self.of = of
        self.weights: list[Tensor] = []

        def new(*size: int, mean: float = 0) -> Tensor:
            self.weights.append((mean + 0.02 * torch.randn(size, device=device, dtype=dtype)).requires_grad_())
            return self.weights[-1]

        qkv = (of.heads + 2 * of.key_heads) * of.head_width
        self.embedding = new(of.vocabulary, of.width)
        self.layers = [
            {
                "attention_norm": new(of.width, mean=1),
                "qkv": new(qkv, of.width),
                "bias": new(qkv),
                "output": new(of.width, of.heads * of.head_width),
                "mlp_norm": new(of.width, mean=1),
                "gate_up": new(2 * of.mlp_width, of.width),
                "down": new(of.width, of.mlp_width),
            }
            for _ in range(of.layers)
        ]
        self.final_norm = new(of.width, mean=1)
        half = of.head_width // 2
        angles = torch.outer(torch.arange(of.length), 1e6 ** (-torch.arange(half) / half)).repeat(1, 2)
        self.cosines, self.sines = angles.cos().to(device, torch.bfloat16), angles.sin().to(device, torch.bfloat16)

    def norm(self, states: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(states, (self.of.width,), weight, 1e-6)

    def rotate(self, heads: Tensor) -> Tensor:
        low, high = heads.chunk(2, -1)
        return heads * self.cosines + torch.cat((-high, low), -1) * self.sines

    def attend(self, qkv: Tensor) -> Tensor:
        of = self.of
        heads = qkv.unflatten(-1, (-1, of.head_width)).transpose(1, 2)
        queries, keys, values = heads.split((of.heads, of.key_heads, of.key_heads), 1)
        attended = functional.scaled_dot_product_attention(
            self.rotate(queries), self.rotate(keys), values, enable_gqa=of.heads != of.key_heads
        )
        return attended.transpose(1, 2).flatten(2)

    def embed(self, tokens: Tensor) -> Tensor:
        states = functional.embedding(tokens, self.embedding)
        for layer in self.layers:
            qkv = functional.linear(self.norm(states, layer["attention_norm"]), layer["qkv"], layer["bias"])
            states = states + functional.linear(self.attend(qkv), layer["output"])
            gates, values = functional.linear(self.norm(states, layer["mlp_norm"]), layer["gate_up"]).chunk(2, -1)
            states = states + functional.linear(functional.silu(gates) * values, layer["down"])
        return functional.normalize(self.norm(states, self.final_norm).mean(1).float())


def contrastive_loss(vectors: Tensor) -> Tensor:
    """vectors: each pair's query and then its key."""
    count = len(vectors)
    pairs = torch.arange(count // 2, device=vectors.device)
    columns = torch.arange(2 * count, device=vectors.device)
    targets = 2 * pairs + 1
    masked = (columns % count // 2 == pairs[:, None]) & (columns != targets[:, None])
    scores = (vectors @ vectors.T).view(count // 2, 2 * count) / 0.07
    return functional.cross_entropy(scores.masked_fill(masked, -torch.inf), targets)


def tokens_per_second(once: Callable[[Tensor], None], of: Figures, device: str, seconds: float) -> float:
    tokens = torch.randint(26, (2 * of.pairs, of.length))
    wait = torch.cuda.synchronize if device == "cuda" else torch.cpu.synchronize
    for _ in range(WARM_UP_ROUNDS):
        once(tokens.to(device))
    wait()
    start, rounds = time.perf_counter(), 0
    while not rounds or time.perf_counter() < start + seconds:
        once(tokens.to(device))
        rounds += 1
    wait()
    return rounds * 2 * of.pairs * of.length / (time.perf_counter() - start)


def time_training(of: Figures, device: str, seconds: float) -> float:
    model = Transformer(of, device, torch.float32)
    optimiser = torch.optim.AdamW(model.weights, lr=1e-5, fused=True)

    def step(tokens: Tensor) -> None:
        with torch.autocast(device, torch.bfloat16):
            vectors = model.embed(tokens)
        contrastive_loss(vectors).backward()
        torch.nn.utils.clip_grad_norm_(model.weights, 1)
        optimiser.step()
        optimiser.zero_grad()

    return tokens_per_second(step, of, device, seconds)


def time_embedding(of: Figures, device: str, seconds: float) -> float:
    model = Transformer(of, device, torch.bfloat16)
    with torch.inference_mode():
        return tokens_per_second(lambda tokens: model.embed(tokens).cpu(), of, device, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=3, help="the least time for each figure")
    parser.add_argument("--device", default="cuda", choices=["cuda", "cpu"], help="cpu is for testing this program")
    given = parser.parse_args()
    # ebm-bench has then ended, and given its memory back.
    shapes = [Figures(**json.loads(line)) for line in sys.stdin]
    if given.device == "cuda" and not torch.cuda.is_available():
        sys.exit("gpu.py: PyTorch finds no GPU")
    name = torch.cuda.get_device_name() if given.device == "cuda" else "the CPU"
    print(f"Tokens a second; PyTorch {torch.__version__} on {name}")
    print(f"{'SHAPE':20}{'JOB':10}{'EBM':>12}{'PYTORCH':>12}{'RATIO':>8}")
    for of in shapes:
        for job, ours, measure in (
            ("training", of.training, time_training),
            ("embedding", of.embedding, time_embedding),
        ):
            theirs = measure(of, given.device, given.seconds)
            print(f"{of.shape:20}{job:10}{ours:12.0f}{theirs:12.0f}{ours / theirs:8.2f}", flush=True)


if __name__ == "__main__":
    main()
