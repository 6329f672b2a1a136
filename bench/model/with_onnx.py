"""The backbone in ONNX Runtime, built from its fused operators. Int8 is its dynamic quantisation, by channel."""

import logging
import tempfile
from pathlib import Path
from typing import Any

import onnx  # type: ignore[import-not-found, unused-ignore]
import onnxruntime  # type: ignore[import-not-found, import-untyped, unused-ignore]
import torch
from onnxruntime import quantization
from torch import Tensor
from workload import Checkpoint, Engine, Job, Sentence, padded

MICROSOFT = "com.microsoft"


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def name_of(self, value: str | Tensor) -> str:
        if isinstance(value, str):
            return value
        self.constants.append(onnx.numpy_helper.from_array(value.contiguous().numpy(), f"c{len(self.constants)}"))
        return str(self.constants[-1].name)

    def add(self, operator: str, *inputs: str | Tensor, **attributes: Any) -> str:
        name = f"n{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, list(map(self.name_of, inputs)), [name], **attributes))
        return name

    def linear(self, states: str, layer: dict[str, Tensor], name: str) -> str:
        product = self.add("MatMul", states, layer[f"{name}.weight"].T)
        return self.add("Add", product, layer[f"{name}.bias"]) if f"{name}.bias" in layer else product


def build(of: Checkpoint, masked: bool) -> Any:
    """Without a mask, attention may take the flash path."""
    graph = Graph()
    cosines, sines = graph.name_of(of.angles(8192).cos()), graph.name_of(of.angles(8192).sin())

    def norm(states: str, weight: Tensor) -> str:
        return graph.add("SimplifiedLayerNormalization", states, weight, epsilon=of.epsilon, axis=-1)

    def rotate(states: str, heads: int) -> str:
        return graph.add(
            "RotaryEmbedding",
            states,
            torch.tensor([0]),
            cosines,
            sines,
            domain=MICROSOFT,
            num_heads=heads,
            rotary_embedding_dim=of.head_width,
        )

    states = graph.add("Gather", of.weights["embed_tokens.weight"], "tokens")
    for layer in map(of.layer, range(of.layers)):
        # MultiHeadAttention wants a key head for each query head.
        for name in {"k.weight", "v.weight", "k.bias", "v.bias"} & layer.keys():
            heads = layer[name].unflatten(0, (of.key_heads, -1))
            layer[name] = heads.repeat_interleave(of.heads // of.key_heads, 0).flatten(0, 1)
        normed = norm(states, layer["input_layernorm.weight"])
        queries, keys, values = (graph.linear(normed, layer, name) for name in "qkv")
        inputs = [rotate(queries, of.heads), rotate(keys, of.heads), values, *(["", "real"] if masked else [])]
        attended = graph.add(
            "MultiHeadAttention", *inputs, domain=MICROSOFT, num_heads=of.heads, unidirectional=int(of.causal)
        )
        states = graph.add("Add", states, graph.linear(attended, layer, "o"))
        normed = norm(states, layer["post_attention_layernorm.weight"])
        gates = graph.add("QuickGelu", graph.linear(normed, layer, "gate"), domain=MICROSOFT, alpha=1.0)
        states = graph.add(
            "Add", states, graph.linear(graph.add("Mul", gates, graph.linear(normed, layer, "up")), layer, "down")
        )
    means = graph.add("MatMul", "shares", norm(states, of.weights["norm.weight"]))
    declare, types = onnx.helper.make_tensor_value_info, onnx.TensorProto
    given = [
        declare("tokens", types.INT64, ["batch", "length"]),
        declare("real", types.INT32, ["batch", "length"]),
        declare("shares", types.FLOAT, ["batch", 1, "length"]),
    ]
    whole = onnx.helper.make_graph(
        graph.nodes, "backbone", given, [declare(means, types.FLOAT, ["batch", 1, of.width])], graph.constants
    )
    operators = [onnx.helper.make_opsetid("", 17), onnx.helper.make_opsetid(MICROSOFT, 1)]
    return onnx.helper.make_model(whole, opset_imports=operators, ir_version=9)


def open_session(of: Checkpoint, masked: bool, int8: bool, threads: int) -> Any:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "backbone.onnx"
        onnx.save(build(of, masked), path)
        if int8:
            logging.disable(logging.WARNING)
            quantization.quantize_dynamic(
                path, path, ["MatMul"], per_channel=True, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT}
            )
        # Else an idle session's threads spin while the other one runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def engine(of: Checkpoint, int8: bool, threads: int) -> Engine:
    sessions = [open_session(of, masked, int8, threads) for masked in (False, True)]

    def prepare(batch: list[Sentence]) -> Job:
        tokens, real = padded(batch)
        session, shares = sessions[not (of.causal or real.all())], real / real.sum(1, keepdim=True)
        inputs = {"tokens": tokens.numpy(), "real": real.int().numpy(), "shares": shares[:, None].numpy()}
        return lambda: session.run(None, inputs)[0][:, 0]

    return prepare
