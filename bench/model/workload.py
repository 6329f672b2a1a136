"""What every contender works on, and how its time is taken."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor

Sentence = list[int]
# Runs a batch, and yields the mean of each sentence's last hidden states.
Job = Callable[[], Any]
# Prepares a batch, which is not timed.
Engine = Callable[[list[Sentence]], Job]


class Checkpoint:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_text())
        stored = {name: each for path in folder.glob("model*.safetensors") for name, each in load_file(path).items()}
        self.weights = {name.removeprefix("model."): each.float() for name, each in stored.items()}
        self.width: int = config["hidden_size"]
        self.layers: int = config["num_hidden_layers"]
        self.mlp_width: int = config["intermediate_size"]
        self.heads: int = config["num_attention_heads"]
        self.key_heads: int = config.get("num_key_value_heads") or self.heads
        self.head_width: int = config.get("head_dim") or self.width // self.heads
        self.epsilon: float = config["rms_norm_eps"]
        self.rope_base: float = config.get("rope_theta") or config["rope_parameters"]["rope_theta"]
        self.causal: bool = config.get("is_causal", True)
        self.head: dict[str, Any] = config.get("ebm", {}).get("head", {})

    def layer(self, index: int) -> dict[str, Tensor]:
        """A layer's tensors, less "self_attn.", "mlp." and "_proj" in their names."""
        prefix = f"layers.{index}."
        own = {name.removeprefix(prefix): each for name, each in self.weights.items() if name.startswith(prefix)}
        return {
            name.removeprefix("self_attn.").removeprefix("mlp.").replace("_proj", ""): each
            for name, each in own.items()
        }

    def angles(self, positions: int) -> Tensor:
        half = self.head_width // 2
        return torch.outer(torch.arange(positions), self.rope_base ** (-torch.arange(half) / half))

    def operations(self, sentences: list[Sentence]) -> tuple[float, float]:
        """Of a forward pass, in the layers' products and in attention. A multiply-add is two."""
        weights = sum(each.numel() for each in self.layer(0).values() if each.dim() == 2)
        scores = sum(len(each) * ((len(each) + 1) / 2 if self.causal else len(each)) for each in sentences)
        return (
            2.0 * self.layers * weights * sum(map(len, sentences)),
            4.0 * self.layers * self.heads * self.head_width * scores,
        )


@dataclass(frozen=True)
class Batching:
    """Sentences are sorted by length. A batch has up to `tokens`, of which up to a share `padding` are padding."""

    tokens: int
    padding: float
    sentences: int = 1 << 20

    def cut(self, sentences: list[Sentence]) -> list[list[int]]:
        batches: list[list[int]] = []
        for index in sorted(range(len(sentences)), key=lambda index: -len(sentences[index])):
            last = batches[-1] if batches else []
            size = (len(last) + 1) * len(sentences[last[0]]) if last else 0
            used = sum(len(sentences[each]) for each in (*last, index))
            if 0 < len(last) < self.sentences and size <= self.tokens and used >= size * (1 - self.padding):
                last.append(index)
            else:
                batches.append([index])
        return batches


def padded(batch: list[Sentence]) -> tuple[Tensor, Tensor]:
    """The tokens, and which of them are real."""
    longest = max(map(len, batch))
    tokens = torch.tensor([each + [0] * (longest - len(each)) for each in batch])
    return tokens, torch.arange(longest) < torch.tensor([len(each) for each in batch])[:, None]


@dataclass(frozen=True)
class Stopwatch:
    threads: int
    seconds: float
    by_processor: bool  # processor time over the threads, for a machine that has other work

    def now(self) -> float:
        return time.process_time() / self.threads if self.by_processor else time.perf_counter()

    def once(self, work: Callable[[], object]) -> float:
        start = self.now()
        work()
        return self.now() - start

    def best(self, work: Callable[[], object]) -> float:
        """The work must have run before."""
        end, times = time.perf_counter() + self.seconds, [self.once(work)]
        while time.perf_counter() < end:
            times.append(self.once(work))
        return min(times)
