"""Sets the model's forward pass and training step beside PyTorch's, ONNX Runtime's and llama.cpp's.

All get the same tokens and threads. Each rival is tried in several ways, and keeps its fastest. Only ebm's time
includes tokenising, the pooling head and reading the batch. It needs bench/requirements.txt.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import with_llama
import with_onnx
import with_torch
from huggingface_hub import snapshot_download
from with_ebm import Ebm, output_of
from workload import Batching, Checkpoint, Engine, Job, Sentence, Stopwatch

ROOT = Path(__file__).resolve().parents[2]
LLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
# The built-in model has no layers, so the transformer is timed on models with random weights.
SMALL = "--layers=4 --width=128 --heads=4 --mlp-width=256 --token-limit=128"
LARGER = "--layers=4 --width=192 --heads=6 --mlp-width=512 --token-limit=1024"
PARTS = ("small", "larger", "llm")
PADDED = [Batching(1024, 0), Batching(1024, 0.1), Batching(4096, 0.1)]
PACKED = [Batching(tokens, 1, with_llama.MOST_SENTENCES) for tokens in (128, 256, 512)]
# Each makes an engine for so many threads. A rival may have several.
Rival = tuple[list[Callable[[int], Engine]], list[Batching]]


def rivals_of(of: Checkpoint, longest: int, shim: Any) -> dict[str, Rival]:
    rivals: dict[str, Rival] = {"PyTorch f32": ([partial(with_torch.engine, of, torch.float32)], PADDED)}
    rivals["PyTorch bf16"] = [partial(with_torch.engine, of, torch.bfloat16)], PADDED
    for int8 in False, True:
        rivals[f"ONNX Runtime {'int8' if int8 else 'f32'}"] = [partial(with_onnx.engine, of, int8)], PADDED
    for int8 in (False, True) if shim else ():
        makers = [partial(with_llama.engine, shim, of, int8, flash, max(longest, 512)) for flash in (False, True)]
        rivals[f"llama.cpp {'Q8_0' if int8 else 'f32'}"] = [*makers], PACKED
    return rivals


def plan(engine: Engine, batching: Batching, workers: ThreadPoolExecutor, sentences: list[Sentence]) -> Job:
    cuts = batching.cut(sentences)
    jobs = [engine([sentences[index] for index in cut]) for cut in cuts]
    order = np.argsort([index for cut in cuts for index in cut])
    return lambda: np.concatenate(list(workers.map(lambda job: job(), jobs)))[order]


def race(rival: Rival, sentences: list[Sentence], watch: Stopwatch) -> tuple[float, Any]:
    """Its threads either share each batch or take one each. It is tried on a few of the batches' worth of lengths."""
    makers, batchings = rival
    sample = [each for each in sentences if len(each) % 4 == 1] or sentences
    tried = []
    for make in makers:
        for threads in {1, watch.threads}:
            engine, workers = make(threads), ThreadPoolExecutor(watch.threads // threads)
            for batching in batchings:
                work = plan(engine, batching, workers, sample)
                work()
                tried.append((watch.once(work), engine, batching, workers))
    _, engine, batching, workers = min(tried, key=lambda each: each[0])
    work = plan(engine, batching, workers, sentences)
    means = work()
    return watch.best(work), means


def print_row(name: str, seconds: float, tokens: int, operations: float, remark: str) -> None:
    print(
        f"  {name:<24}{tokens / seconds:>12,.0f} tokens/s{operations / seconds / 1e9:>7.0f} GOP/s   {remark}",
        flush=True,
    )


def peak_share(backend: dict[str, Any], operations: tuple[float, float], seconds: float, threads: int) -> str:
    if not backend["layers"]:
        return ""
    least = operations[0] / backend["layers"] + operations[1] / backend["attention"]
    return f", {least / threads / seconds:.0%} of peak"


def print_shares(backend: str, shares: dict[str, float]) -> None:
    print(
        f"  time in {backend}: " + ", ".join(f"{share:.0%} {name}" for name, share in shares.items() if share >= 0.005)
    )


def compare_forward(ebm: Ebm, model: Path, of: Checkpoint, count: int, shim: Any, is_llm: bool) -> None:
    data, watch = ebm.write_sentences(count), ebm.watch
    names = [ebm.best("int8", "f32")["name"], ebm.best("f32")["name"], *([] if is_llm else ["avx2-int8"])]
    backends = [each for each in ebm.backends if each["name"] in names]
    runs = [ebm.run("embed", each["name"], model, data) for each in backends]
    sentences = runs[0].sentences
    tokens, operations = sum(map(len, sentences)), of.operations(sentences)
    print(f" forward pass: {len(sentences):,} sentences, {tokens:,} tokens")
    rivals = rivals_of(of, max(map(len, sentences)), shim)
    if is_llm:
        rivals = {"PyTorch f32": (rivals["PyTorch f32"][0], PADDED[1:2])}
    times, exact = {}, None
    for name, rival in rivals.items():
        times[name], means = race(rival, sentences, watch)
        exact = means if exact is None else exact
        cosine = float(torch.cosine_similarity(torch.tensor(means), torch.tensor(exact)).mean())
        if not cosine > 0.98:
            sys.exit(f"{name} does not compute what PyTorch does: the mean cosine is {cosine}")
        print_row(name, times[name], tokens, sum(operations), "")
    fastest = min(times, key=lambda name: times[name])
    for backend, run in zip(backends, runs, strict=True):
        remark = f"{times[fastest] / run.seconds:.2f}x {fastest}"
        remark += peak_share(backend, operations, run.seconds, watch.threads)
        print_row(f"ebm {backend['name']}", run.seconds, tokens, sum(operations), remark)
    print_shares(names[0], ebm.shares("embed", names[0], model, data))


def compare_training(ebm: Ebm, model: Path, of: Checkpoint, onednn_rate: float) -> None:
    data, watch = ebm.write_corpus(), ebm.watch
    names = [ebm.best("bf16", "f32")["name"], ebm.best("f32")["name"]]
    backends = [each for each in ebm.backends if each["name"] in names]
    runs = [ebm.run("cgte", each["name"], model, data) for each in backends]
    sentences = runs[0].sentences
    of.causal = False
    tokens, (layers, attention) = sum(map(len, sentences)), of.operations(sentences)
    operations = 3 * layers, 3 * attention
    print(f" training step: {len(sentences) // 2} pairs, {tokens:,} tokens")
    torch.set_num_threads(watch.threads)
    times = {}
    for backend in backends:
        name, tried = f"PyTorch {backend['kind']}", []
        for batching in Batching(2048, 0.1), Batching(8192, 0.2):
            step = with_torch.trainer(of, sentences, runs[0].report, batching, backend["kind"] == "bf16")
            loss = step()
            tried.append(watch.best(step))
        times[name] = min(tried)
        print_row(name, times[name], tokens, sum(operations), f"first loss {loss:.4f}")
    fastest = min(times, key=lambda name: times[name])
    for backend, run in zip(backends, runs, strict=True):
        remark = f"first loss {run.report['loss']:.4f}, {times[fastest] / run.seconds:.2f}x {fastest}"
        remark += f", {sum(operations) / run.seconds / onednn_rate:.0%} of oneDNN"
        remark += peak_share(backend, operations, run.seconds, watch.threads)
        print_row(f"ebm {backend['name']}", run.seconds, tokens, sum(operations), remark)
    print_shares(names[0], ebm.shares("cgte", names[0], model, data))


def measure_machine(ebm: Ebm) -> float:
    """Yields oneDNN's rate."""
    torch.set_num_threads(ebm.watch.threads)
    rate = max(2 * side**3 / ebm.watch.best(with_torch.onednn_product(side)) for side in (1024, 2048))
    peaks = [ebm.best(kind) for kind in ("f32", "bf16", "int8") if any(each["kind"] == kind for each in ebm.backends)]
    listed = ", ".join(f"{each['kind']} {each['layers'] * ebm.watch.threads / 1e9:.0f}" for each in peaks)
    print(f"{ebm.watch.threads} threads. GOP/s of oneDNN's large f32 products: {rate / 1e9:.0f}; at peak: {listed}")
    return rate


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} or a checkpoint folder (default: the three)"
    )
    parser.add_argument("--binary", help="whose functions to use (default: the system's SQLite)")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--llama", type=Path, help="where llama.cpp's lib and include are (default: BUILD/llama)")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--seconds", type=float, default=1.5, help="the least time for each figure")
    parser.add_argument("--processor-time", action="store_true", help="for a busy machine, with --threads 1")
    return parser.parse_args()


def main() -> None:
    given = parse_arguments()
    subprocess.run(
        ["cmake", "--build", given.build, "--target", "ebm", "ebm-bench-model"], stdout=sys.stderr, check=True
    )
    binary = given.binary or output_of("cc", "-print-file-name=libsqlite3.so").strip()
    llama = given.llama or given.build / "llama"
    shim = with_llama.compile_shim(llama) if (llama / "include/llama.h").exists() else None
    if not shim:
        print(f"llama.cpp is left out, since it is not in {llama}")
    with tempfile.TemporaryDirectory() as folder:
        ebm = Ebm(given.build, binary, Path(folder), Stopwatch(given.threads, given.seconds, given.processor_time))
        onednn_rate = measure_machine(ebm)
        for part in given.parts or PARTS:
            makers = {
                "small": lambda: ebm.make_model("small", SMALL),
                "larger": lambda: ebm.make_model("larger", LARGER),
                "llm": lambda: Path(snapshot_download(LLM, allow_patterns=["*.json", "model.safetensors"])),
            }
            model = makers[part]() if part in makers else Path(part)
            of = Checkpoint(model)
            if not of.layers:
                sys.exit(f"{part} has no transformer layers to time")
            size = of.operations([[0]])[0] / 2
            print(f"\n{part}: {of.layers} layers of width {of.width}")
            is_llm = size > 2e7
            compare_forward(ebm, model, of, max(32, int(4e8 / size)), shim, is_llm)
            if not is_llm:
                compare_training(ebm, model, of, onednn_rate)


if __name__ == "__main__":
    main()
