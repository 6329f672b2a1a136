"""The model in eager PyTorch, with joined projections and SDPA, and a step of cGTE training."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from workload import Batching, Checkpoint, Engine, Job, Sentence, padded

TEMPERATURE = 0.07


class Backbone:
    def __init__(self, of: Checkpoint, kind: torch.dtype) -> None:
        self.of = of
        self.embedding, self.final_norm = (
            of.weights[f"{name}.weight"].to(kind, copy=True) for name in ("embed_tokens", "norm")
        )
        joined = {
            "attention_norm": ["input_layernorm.weight"],
            "qkv": ["q.weight", "k.weight", "v.weight"],
            "bias": ["q.bias", "k.bias", "v.bias"],
            "output": ["o.weight"],
            "mlp_norm": ["post_attention_layernorm.weight"],
            "gate_up": ["gate.weight", "up.weight"],
            "down": ["down.weight"],
        }
        self.layers = [
            {
                name: torch.cat([layer[part] for part in parts]).to(kind)
                for name, parts in joined.items()
                if parts[0] in layer
            }
            for layer in map(of.layer, range(of.layers))
        ]
        angles = of.angles(8192)
        self.cosines = torch.cat([angles.cos(), angles.cos()], 1).to(kind)
        self.sines = torch.cat([-angles.sin(), angles.sin()], 1).to(kind)

    def norm(self, states: Tensor, weight: Tensor) -> Tensor:
        return functional.rms_norm(states, weight.shape, weight, self.of.epsilon)

    def attend(self, qkv: Tensor, mask: Tensor | None) -> Tensor:
        of, length = self.of, qkv.shape[1]
        heads = qkv.unflatten(2, (-1, of.head_width)).transpose(1, 2)
        turning, values = heads.split([of.heads + of.key_heads, of.key_heads], 1)
        cosines, sines = self.cosines[:length].to(qkv.dtype), self.sines[:length].to(qkv.dtype)
        turned = torch.addcmul(turning * cosines, turning.roll(of.head_width // 2, 3), sines)
        queries, keys = turned.split([of.heads, of.key_heads], 1)
        attended = functional.scaled_dot_product_attention(
            queries, keys, values, mask, is_causal=of.causal, enable_gqa=of.heads != of.key_heads
        )
        return attended.transpose(1, 2).flatten(2)

    def states(self, tokens: Tensor, real: Tensor) -> Tensor:
        mask = None if self.of.causal or real.all() else real[:, None, None]
        states = functional.embedding(tokens, self.embedding)
        for layer in self.layers:
            qkv = functional.linear(self.norm(states, layer["attention_norm"]), layer["qkv"], layer.get("bias"))
            states = states + functional.linear(self.attend(qkv, mask), layer["output"])
            gates, values = functional.linear(self.norm(states, layer["mlp_norm"]), layer["gate_up"]).chunk(2, 2)
            states = states + functional.linear(functional.silu(gates) * values, layer["down"])
        return self.norm(states, self.final_norm)


def mean_of(states: Tensor, real: Tensor) -> Tensor:
    return ((real / real.sum(1, keepdim=True)).to(states.dtype)[:, None] @ states)[:, 0]


def engine(of: Checkpoint, kind: torch.dtype, threads: int) -> Engine:
    backbone = Backbone(of, kind)

    def prepare(batch: list[Sentence]) -> Job:
        tokens, real = padded(batch)

        def run() -> Any:
            if torch.get_num_threads() != threads:
                torch.set_num_threads(threads)
            with torch.inference_mode():
                return mean_of(backbone.states(tokens, real), real).float().numpy()

        return run

    return prepare


class Head:
    """The pooling head over one fixed batch, as the driver describes it."""

    def __init__(self, of: Checkpoint, batch: dict[str, Any]) -> None:
        self.of = of
        self.weights = {
            name.removeprefix("ebm_head."): each.clone()
            for name, each in of.weights.items()
            if name.startswith("ebm_head.")
        }
        self.bags = {
            name: {key: torch.tensor(items) for key, items in batch[name].items()} for name in ("bag", "lengths")
        }

    def bag(self, name: str, gains: Tensor | None) -> Tensor:
        rows, weights, sizes = (self.bags[name][key] for key in ("rows", "weights", "sizes"))
        weights = weights if gains is None else weights * gains[rows].exp()
        table = self.weights[f"{name}.weight"]
        return functional.embedding_bag(rows, table, sizes.cumsum(0) - sizes, mode="sum", per_sample_weights=weights)

    def vectors(self, means: Tensor, maxima: Tensor) -> Tensor:
        if not self.weights:
            return functional.normalize(means)
        inputs, weights = [means, maxima] if self.of.head["max"] else [means], self.weights
        if self.of.head["bag"]:
            norm = weights["bag_norm.weight"]
            inputs.append(functional.rms_norm(self.bag("bag", weights["bag.gains"]), norm.shape, norm, self.of.epsilon))
        gate_up = torch.cat([weights["gate_proj.weight"], weights["up_proj.weight"]])
        gates, values = (functional.linear(torch.cat(inputs, 1), gate_up) + self.bag("lengths", None)).chunk(2, 1)
        out = functional.linear(functional.silu(gates) * values, weights["down_proj.weight"])
        return functional.normalize(out + inputs[-1] if self.of.head["bag"] else out)


def contrast(vectors: Tensor) -> Tensor:
    """Unlike ebm, it does not look for pairs that overlap, so its loss may be a little higher."""
    count = len(vectors)
    pair = torch.arange(count) // 2
    hidden = pair[:, None] == pair
    hidden[0::2, 1::2] = False
    scores = (vectors @ vectors.T / TEMPERATURE).masked_fill(hidden, -torch.inf)
    return functional.cross_entropy(scores.view(count // 2, -1), torch.arange(1, count, 2))


def trainer(
    of: Checkpoint, sentences: list[Sentence], batch: dict[str, Any], batching: Batching, rounds: bool
) -> Callable[[], float]:
    """Each call takes a step on the same batch, which is already padded, and yields the loss."""
    backbone, head = Backbone(of, torch.float32), Head(of, batch)
    matrices = [each for layer in backbone.layers for each in layer.values() if each.dim() == 2]
    matrices += [each for name, each in head.weights.items() if "_proj" in name]
    others = [each for layer in backbone.layers for each in layer.values() if each.dim() == 1]
    others += [
        backbone.embedding,
        backbone.final_norm,
        *(each for name, each in head.weights.items() if "_proj" not in name),
    ]
    weights = [each.requires_grad_() for each in matrices + others]
    optimisers = [torch.optim.Muon(matrices, lr=1e-4), torch.optim.AdamW(others, lr=1e-4, fused=True)]
    cuts = batching.cut(sentences)
    batches = [padded([sentences[index] or [0] for index in cut]) for cut in cuts]
    order = torch.tensor([index for cut in cuts for index in cut]).argsort()

    def step() -> float:
        means, maxima = [], []
        for tokens, real in batches:
            with torch.autocast("cpu", torch.bfloat16, enabled=rounds):
                states = backbone.states(tokens, real)
            means.append(mean_of(states, real))
            maxima.append(states.masked_fill(~real[..., None], -torch.inf).max(1).values)
        loss = contrast(head.vectors(torch.cat(means)[order], torch.cat(maxima)[order]))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(weights, 1, foreach=True)
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
        return float(loss.detach())

    return step


def onednn_product(side: int) -> Job:
    """A square product in f32 by the oneDNN inside PyTorch, with its weights packed beforehand."""
    inputs = torch.rand(side, side)
    weights = torch.ops.mkldnn._reorder_linear_weight(torch.rand(side, side), side)
    return lambda: torch.ops.mkldnn._linear_pointwise(inputs, weights, None, "none", [], "")
