"""Trains the recipe with one part taken out at a time, at an equal number of steps, and prints validation MRR.

It needs the corpus of tools/corpus. Runs are kept, and a stopped one goes on where it was.
"""

import argparse
import json
import statistics
import subprocess
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count
from pathlib import Path
from typing import NamedTuple

from archives import CACHE
from compare import ROOT

from corpus.paper import paper_lines, read_lines
from corpus.system import write_lines

CORPUS = CACHE.parent / "corpus"
FOLDER = CACHE.parent / "ablation"
# No blocks are dropped, because a sentence without <BLK> could not have that.
OPTIONS = (
    "--pairs 128 --token-limit 64 --vocabulary 2048 --projects 2 --temperature 0.05 --drop-words 0.1 --drop-blocks 0 "
    "--learning-rate 0.003 --optimiser muon --threads 1 --checkpoint-steps 0 --resume --json"
)
SHAPES = {"with the head": "", "mean of the states": "--dimensions 0"}
LEVELS = ("O0-O3", "O0-O1", "O0-O2", "O1-O3", "O2-O3")
CPUS = ("thumb", "mips", "ppc", "arm64")


class Variant(NamedTuple):
    stages: str = "translation mntp cgte"
    corpus: str = "default"
    options: str = ""


VARIANTS = {
    "full recipe": Variant(),
    "another seed": Variant(options="--seed 1"),
    "no translation": Variant("mntp cgte"),
    "no MNTP": Variant("translation cgte"),
    "cGTE alone": Variant("cgte"),
    "causal": Variant(options="--causal"),
    "no BLK": Variant(corpus="unblocked"),
    "InfoNCE": Variant("translation mntp infonce"),
    "paper's sentence": Variant(corpus="paper"),
}


def write_once(name: str, lines: Callable[[], Iterable[str]]) -> Path:
    path = FOLDER / f"{name}.tsv"
    if not path.exists():
        write_lines(path, lines())
    return path


def is_compiled(line: str) -> bool:
    """For a line of a corpus. The prebuilt libraries would make the paper's sentences too large."""
    return not any("-debian-" in setting for setting in line.split("\t", 3)[2:3])


def make_corpora(ebm: str) -> None:
    default = write_once("default", lambda: filter(is_compiled, read_lines(CORPUS / "corpus.tsv")))
    write_once("unblocked", lambda: (line.replace(" <BLK>", "") for line in read_lines(default)))
    write_once("paper", lambda: paper_lines(ebm, default, CORPUS / "manifest.tsv"))


def train(ebm: str, steps: int, title: str, shape: str) -> str:
    """Each stage before the last takes a sixth of the steps."""
    variant = VARIANTS[title]
    *early, last = variant.stages.split()
    lines = [f"{stage} --steps {steps // 6} --validation-pool 0" for stage in early]
    lines.append(f"{last} --steps {steps - len(early) * (steps // 6)}")
    output = FOLDER / f"{steps} steps, {title}, {shape}"
    output.mkdir(exist_ok=True)
    (output / "recipe.txt").write_text("\n".join(lines) + "\n")
    command = [ebm, "train", f"{FOLDER}/{variant.corpus}.tsv", "-o", str(output), "--recipe", f"{output}/recipe.txt"]
    command += f"{OPTIONS} {SHAPES[shape]} {variant.options}".split()
    printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    mrr = json.loads(printed.splitlines()[-1])["mrr"]
    levels, cpus = (statistics.mean(mrr[name] for name in names) for names in (LEVELS, CPUS))
    return f"{shape:<20}{title:<18}{levels:>7.3f}{cpus:>7.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600, help="for each run (default: %(default)s)")
    parser.add_argument("--jobs", type=int, default=cpu_count(), help="runs at a time (default: %(default)s)")
    parser.add_argument("--ebm", default=str(ROOT / "build/ebm"))
    arguments = parser.parse_args()
    make_corpora(arguments.ebm)
    print(f"{'VECTOR':<20}{'RECIPE':<18} LEVELS   CPUS")
    with ThreadPoolExecutor(arguments.jobs) as workers:
        runs = [(title, shape) for shape in SHAPES for title in VARIANTS]
        for line in workers.map(lambda run: train(arguments.ebm, arguments.steps, *run), runs):
            print(line, flush=True)


if __name__ == "__main__":
    main()
