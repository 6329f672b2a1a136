"""Which libraries are reported, against which are there."""

import json
import math
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from corpus.system import run, scratch_beside
from identify.files import CASES, Files, Program, validation_programs

DEFAULT_CONFIDENCE = 0.8
SIZES = {"1 to 9 functions": range(1, 10), "10 to 49": range(10, 50), "50 or more": range(50, 10**9)}

Row = dict[str, Any]


@dataclass(frozen=True)
class Case:
    """One indexed library and one program."""

    half: str
    program: Program
    library: str
    row: Row | None  # None if the library was not nominated

    @property
    def is_there(self) -> bool:
        return self.library in self.program.inside

    @property
    def confidence(self) -> float:
        return float(self.row["confidence"]) if self.row else 0.0


class Runner:
    """Keeps indexes and answers in a folder, so that a stopped run goes on where it was."""

    def __init__(self, ebm: Path, folder: Path) -> None:
        self.ebm = ebm
        self.folder = folder

    def index(self, name: str, entries: Sequence[tuple[Path, str, str]]) -> Path:
        path = self.folder / f"{name}.db"
        if not path.exists():
            with scratch_beside(path) as scratch:
                for file, library, version in entries:
                    run([self.ebm, "index", scratch / "db", file, "--library", library, "--version", version])
                (scratch / "db").replace(path)
        return path

    def model_hash(self) -> int:
        """Of the model that made its indexes."""
        with closing(sqlite3.connect(next(self.folder.glob("*.db")))) as index:
            return int(index.execute("SELECT model_hash FROM stamp").fetchone()[0]) % 2**64

    def identify(self, index: Path, name: str, files: Sequence[Path]) -> dict[tuple[Path, str], Row]:
        path = self.folder / f"{index.stem}-{name}.jsonl"
        if not path.exists():
            with scratch_beside(path) as scratch:
                (scratch / "rows").write_text(
                    run([self.ebm, "identify", index, *files, "--json", "--min-confidence=0"])
                )
                (scratch / "rows").replace(path)
        return {(Path(row["file"]), row["library"]): row for row in map(json.loads, path.read_text().splitlines())}


def measure(files: Files, runner: Runner, corpus: Path) -> list[Case]:
    cases = []
    for half, libraries in CASES["halves"].items():
        index = runner.index(half, [(files.debian("amd64", name), name, "debian") for name in libraries])
        targets = CASES["targets"][half]
        batches = {f"mixed-{name.replace('/', '-')}": files.mixed_programs(name) for name in targets["mixed"]}
        batches["shipped"] = files.shipped_programs(targets["shipped"])
        batches["distant"] = files.distant_programs()
        if validation := validation_programs(corpus, targets["validation"]):
            batches["validation"] = validation
        for batch, programs in batches.items():
            rows = runner.identify(index, batch, [program.path for program in programs])
            for program in programs:
                bundled = {name for host in program.inside for name in CASES["bundles"].get(host, [])}
                cases += [
                    Case(half, program, name, rows.get((program.path, name)))
                    for name in libraries
                    if name in program.inside or name not in bundled
                ]
    return cases


def share(chosen: int, total: int) -> str:
    return f"{chosen} of {total}" + (f" ({100 * chosen / total:.1f}%)" if total else "")


def report(cases: list[Case], confidence_of: Callable[[Case], float]) -> None:
    def reported(some: list[Case]) -> str:
        return share(sum(confidence_of(case) >= DEFAULT_CONFIDENCE for case in some), len(some))

    there = [case for case in cases if case.is_there]
    for title, sizes in SIZES.items():
        linked = [case for case in there if (case.program.inside[case.library] or 0) in sizes]
        print(f"  found, {title:<28}{reported(linked)}")
    for kind in sorted({case.program.kind for case in there} - {"mixed"}):
        print(f"  found, {kind + ' programs':<28}{reported([case for case in there if case.program.kind == kind])}")
    absent = [case for case in cases if not case.is_there]
    print(f"  {'reported, but not there':<35}{reported(absent)}")
    for case in absent:
        if confidence_of(case) >= DEFAULT_CONFIDENCE:
            print(f"    {case.library} in {case.program.path}: {confidence_of(case):.2f}")
    for low, high in pairwise((0.0, 0.05, 0.5, DEFAULT_CONFIDENCE, 0.99, math.inf)):
        band = [case for case in cases if case.row and low <= confidence_of(case) < high]
        title = f"there, at confidence {low:.2f} to {min(high, 1):.2f}"
        print(f"  {title:<35}{share(sum(case.is_there for case in band), len(band))}")
