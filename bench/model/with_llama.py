"""The backbone in llama.cpp, in f32 or Q8_0, with the sentences of a batch packed end to end.

It always computes logits too, so it is given a tiny vocabulary, and each token's embedding in place of its number.
"""

import ctypes
import subprocess
import tempfile
import threading
from pathlib import Path
from typing import Any

import gguf  # type: ignore[import-not-found, unused-ignore]
import numpy as np
import torch
from workload import Checkpoint, Engine, Job, Sentence

VOCABULARY, MOST_SENTENCES = 8, 64
NAMES = {
    "input_layernorm": "attn_norm",
    "q": "attn_q",
    "k": "attn_k",
    "v": "attn_v",
    "o": "attn_output",
    "post_attention_layernorm": "ffn_norm",
    "gate": "ffn_gate",
    "up": "ffn_up",
    "down": "ffn_down",
}


def compile_shim(prefix: Path) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("llama_shim.c"), f"{folder}/shim.so"
        linking = [f"-L{prefix}/lib", f"-Wl,-rpath,{prefix.resolve()}/lib", "-lllama"]
        subprocess.run(
            ["cc", "-O2", "-shared", "-fPIC", f"-I{prefix}/include", source, "-o", built, *linking], check=True
        )
        shim = ctypes.CDLL(built)
    shim.shim_load.restype = shim.shim_open.restype = ctypes.c_void_p
    return shim


def write_gguf(path: str, of: Checkpoint, int8: bool) -> None:
    writer = gguf.GGUFWriter(path, "qwen2")
    writer.add_context_length(8192)
    writer.add_embedding_length(of.width)
    writer.add_block_count(of.layers)
    writer.add_feed_forward_length(of.mlp_width)
    writer.add_head_count(of.heads)
    writer.add_head_count_kv(of.key_heads)
    writer.add_layer_norm_rms_eps(of.epsilon)
    writer.add_rope_freq_base(of.rope_base)
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(VOCABULARY)
    writer.add_tensor("token_embd.weight", torch.zeros(VOCABULARY, of.width).numpy())
    writer.add_tensor("output_norm.weight", of.weights["norm.weight"].numpy())
    for index in range(of.layers):
        for name, each in of.layer(index).items():
            stem, kind = name.split(".")
            stored = gguf.GGMLQuantizationType["Q8_0" if int8 and each.dim() == 2 else "F32"]
            writer.add_tensor(
                f"blk.{index}.{NAMES[stem]}.{kind}", gguf.quantize(each.numpy(), stored), raw_dtype=stored
            )
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def engine(shim: Any, of: Checkpoint, int8: bool, flash: bool, most_tokens: int, threads: int) -> Engine:
    with tempfile.NamedTemporaryFile(suffix=".gguf") as file:
        write_gguf(file.name, of, int8)
        model = ctypes.c_void_p(shim.shim_load(file.name.encode()))
    if not model:
        raise RuntimeError("llama.cpp cannot load the model")
    own = threading.local()

    def prepare(batch: list[Sentence]) -> Job:
        inputs = of.weights["embed_tokens.weight"][[token for each in batch for token in each]].numpy()
        lengths, means = np.array(list(map(len, batch)), np.int32), np.zeros((len(batch), of.width), np.float32)

        def run() -> Any:
            if not hasattr(own, "context"):
                own.context = ctypes.c_void_p(
                    shim.shim_open(model, threads, most_tokens, MOST_SENTENCES, of.causal, flash)
                )
            if not own.context or shim.shim_run(own.context, means.ctypes, inputs.ctypes, lengths.ctypes, len(batch)):
                raise RuntimeError("llama.cpp failed")
            return means

        return run

    return prepare
