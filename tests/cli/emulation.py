"""Runs the build whose CUDA kernels are compiled for the host, by tests/cuda/emulator.cpp."""

import json
import os
import random
import subprocess
import sys
from pathlib import Path

from harness import EBM, ROOT

EMULATED = Path(EBM).with_name("emulated")
SHAPE = [
    *("--layers=1", "--width=16", "--heads=2", "--key-heads=1", "--mlp-width=24", "--dimensions=16", "--head-width=8"),
    *("--pair-buckets=50", "--word-buckets=10", "--pairs=4", "--validation-pool=4", "--dtype=f32", "--threads=2"),
]


def launch(*words, **machine):
    """`machine` holds variables for the environment."""
    environment = os.environ | {name: str(value) for name, value in machine.items()}
    return subprocess.run(words, env=environment, capture_output=True, text=True, check=False)


def on_gpu(*words, **machine):
    return launch(EMULATED / "ebm", *words, "--device=cuda", **machine)


def make_pack(corpus, folder, *options):
    script = ROOT / "tools/gpu/pack.py"
    return launch(sys.executable, script, corpus, "-o", folder, "--programs", EMULATED / "pack", *options)


def records(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def complaint(done):
    assert (done.returncode, done.stdout) == (1, ""), done
    (line,) = done.stderr.splitlines()
    return line


def write_corpus(path, functions=60):
    """Some sentences are longer than a tile of attention."""
    chance = random.Random(0)
    rows = [
        f"{'train' if key % 6 else 'validation'}\tp{key % 3}\tx86_64-gcc-{level}\t{key:x}\t5\t"
        + " ".join(f"#{chance.randrange(200)}" for _ in range(chance.choice([5, 12, 20, 70])))
        for key in range(functions)
        for level in ("O0", "O3")
    ]
    path.write_text("\n".join(["#ebm-corpus 1 sentence 1", *rows, ""]))
    return path
