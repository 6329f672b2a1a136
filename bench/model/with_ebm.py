"""ebm's side: real sentences, and runs of the driver."""

import json
import subprocess
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

from workload import Sentence, Stopwatch


def output_of(*words: object) -> str:
    return subprocess.run(list(map(str, words)), stdout=subprocess.PIPE, text=True, check=True).stdout


@dataclass(frozen=True)
class Run:
    seconds: float
    report: dict[str, Any]

    @property
    def sentences(self) -> list[Sentence]:
        bounds = accumulate(self.report["token_counts"], initial=0)
        return [self.report["tokens"][start:end] for start, end in pairwise(bounds)]


class Ebm:
    def __init__(self, build: Path, binary: str, folder: Path, watch: Stopwatch) -> None:
        self.program, self.driver, self.folder, self.watch = build / "ebm", build / "ebm-bench-model", folder, watch
        self.backends: list[dict[str, Any]] = json.loads(output_of(self.driver, "backends"))
        rows = map(json.loads, output_of(self.program, "functions", binary, "--json", "--sentences").splitlines())
        # Distinct sentences only, since ebm would embed the others once.
        self.blocks = {row["sentence"]: row["blocks"] for row in rows}

    def best(self, *kinds: str) -> dict[str, Any]:
        return next(each for each in self.backends if each["kind"] in kinds)

    def write_sentences(self, count: int) -> Path:
        """At most so many, from all over the range of lengths, in the file's order."""
        by_length, count = sorted(self.blocks, key=len), min(count, len(self.blocks))
        chosen = {by_length[(2 * i + 1) * len(by_length) // (2 * count)] for i in range(count)}
        (self.folder / "sentences").write_text("".join(f"{each}\n" for each in self.blocks if each in chosen))
        return self.folder / "sentences"

    def write_corpus(self) -> Path:
        """Time depends only on lengths, so a function's second build is its first with one more word."""
        rows = [
            f"train\tbench\tx86_64-gcc-O{level}\t{key:x}\t{blocks}\t{sentence}{' ret' * level}\n"
            for key, (sentence, blocks) in enumerate(self.blocks.items())
            for level in (0, 1)
        ]
        (self.folder / "corpus").write_text("".join(["#ebm-corpus 1 sentence 1\n", *rows]))
        return self.folder / "corpus"

    def make_model(self, name: str, shape: str) -> Path:
        """One with random weights."""
        options = "--json", "--steps=1", "--pairs=2", *shape.split()
        output_of(self.program, "train", self.write_corpus(), "-o", self.folder / name, *options)
        return self.folder / name

    def run(self, work: str, backend: str, model: Path, data: Path, metered: bool = False) -> Run:
        threads = 0 if metered else self.watch.threads
        report = json.loads(output_of(self.driver, work, backend, threads, self.watch.seconds, model, data))
        return Run(
            min(report["processor"]) / max(threads, 1) if self.watch.by_processor else min(report["wall"]), report
        )

    def shares(self, work: str, backend: str, model: Path, data: Path) -> dict[str, float]:
        """Where one thread's time goes."""
        report = self.run(work, backend, model, data, metered=True).report
        shares = {name: seconds / sum(report["processor"]) for name, seconds in report["accounts"].items()}
        return {**shares, "tokenising and the rest": 1 - sum(shares.values())}
