#!/usr/bin/env python3
"""Runs the paper's experiment in a folder that pack.py made with a model, and prints its table.

One call works for a few minutes. While its exit status is 75, there is more to do: call it again with the same
arguments. Options that are not listed here go to every `ebm train`.
"""

import argparse
import fcntl
import json
import math
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from paper_table import Scores, add_sample_options, eval_options, format_table
from pieces import PackError, extract, join

PACK = Path(__file__).resolve().parent
# The rate and the temperature are those of the paper's code, which has none of ebm's augmentations.
TRAINING = "--learning-rate=1e-5 --temperature=0.05 --drop-words=0 --drop-blocks=0 --hide-imports=0 --validation-pool=0"
# With one of these, a row would not be what its title says.
OWN_OPTIONS = {"--model", "--stage", "--recipe", "--causal", "--minutes", "--pause", "--output", "-o"}
PAIRS_IN_A_BATCH = {"translation": 16, "mntp": 16, "cgte": 64}
# Of a row's time, for each stage before cGTE. bench/ablation.py shares out its steps alike.
EARLY_SHARE = 1 / 6
# What has been timed once is expected to take at most this many times as long.
MARGIN = 1.25
# A stop costs a save, and a start that also reads the optimiser's state, which is three times the model's size.
OVERHEADS_IN_A_STOP = 2


class Row(NamedTuple):
    title: str
    stages: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    sentence: str = "paper"


RECIPE = ("translation", "mntp", "cgte")
UNTUNED = "untuned"
ROWS = {
    UNTUNED: Row("untuned"),
    "causal": Row("cGTE alone, causal", ("cgte",), ("--causal",)),
    "bidirectional": Row("cGTE alone, bidirectional", ("cgte",)),
    "no-translation": Row("without translation", RECIPE[1:]),
    "whole": Row("the whole recipe", RECIPE),
    "ebm-sentence": Row("the whole recipe, on ebm's sentence", RECIPE, sentence="default"),
}
CORPORA = {"paper": "paper", "default": "corpus"}


@dataclass
class Progress:
    """What is kept between calls. Times are in seconds."""

    settings: dict[str, Any]
    spent: float = 0
    scoring: float = 0  # that the untuned model took
    overhead: float = 0  # of starting `ebm train`, taking one step and saving
    row_time: float = 0  # of training, for each row
    minutes: float = 0  # the total that `row_time` was planned for
    reports: dict[str, dict[str, Any]] = field(default_factory=dict)  # the last of each finished stage, by its folder
    scores: dict[str, Scores] = field(default_factory=dict)


class StepOver(Exception):
    """This call has no time for the next piece of work."""


def plan_row_time(progress: Progress, total: float, step: float) -> float:
    """Every trained row gets the same time, from what is left after starting, saving and scoring."""
    trained = [row for row in ROWS.values() if row.stages]
    stages, overhead = sum(len(row.stages) for row in trained), MARGIN * progress.overhead
    stop = OVERHEADS_IN_A_STOP * overhead
    if step < max(2 * stop, MARGIN * progress.scoring):
        least = max(2 * stop, MARGIN * progress.scoring) / 60
        raise PackError(f"with this model, --step-minutes must be at least {math.ceil(least * 10) / 10}")
    fixed = progress.spent + stages * overhead + len(trained) * MARGIN * progress.scoring
    # A call ends when it has less time left than a stop and one more overhead take.
    usable = 1 - stop / (step - stop / 2)
    row_time = (total * (usable if total > step else 1) - fixed) / len(trained)
    if row_time < overhead:
        least = (fixed + len(trained) * overhead) / usable / 60
        raise PackError(f"{total / 60:g} minutes leave too little for training; give at least {math.ceil(least)}")
    return row_time


class Experiment:
    def __init__(self, given: argparse.Namespace, training: list[str]) -> None:
        self.given, self.training = given, training
        self.out: Path = given.out
        self.started, self.has_worked = time.monotonic(), False
        self.progress = self.read_progress()
        self.spent_before = self.progress.spent

    def read_progress(self) -> Progress:
        """Until there is a plan nothing is trained, so other settings start afresh."""
        path, given = self.out / "progress.json", self.given
        settings = {"pack": (PACK / "SHA256SUMS").read_text(), "training": self.training}
        settings |= {"scoring": eval_options(given), "token_limit": given.token_limit}
        try:
            progress = Progress(**json.loads(path.read_text())) if path.exists() else Progress(settings)
        except (ValueError, TypeError):
            raise PackError(f"{path}: is damaged") from None
        if progress.row_time and (progress.settings, progress.minutes) != (settings, given.minutes):
            raise PackError(f"{self.out}: holds an experiment with another pack or other arguments; use another --out")
        if progress.settings == settings:
            return progress
        shutil.rmtree(self.out / "inputs", ignore_errors=True)
        return Progress(settings)

    def save_progress(self) -> None:
        self.progress.spent = self.spent_before + time.monotonic() - self.started
        (self.out / "progress.partial").write_text(json.dumps(asdict(self.progress), indent=1))
        (self.out / "progress.partial").replace(self.out / "progress.json")

    def time_left(self) -> float:
        return float(60 * self.given.step_minutes - (time.monotonic() - self.started))

    def begin(self, work: str, seconds: float) -> None:
        """The first piece of work always begins, so that every call gets further."""
        if self.has_worked and MARGIN * seconds > self.time_left():
            raise StepOver
        self.has_worked = True
        print(work, file=sys.stderr, flush=True)

    def ebm(self, *words: str | Path) -> tuple[list[dict[str, Any]], float]:
        """Its JSON lines, which also go to the log, and its time. ebm says itself why it failed."""
        start, lines = time.monotonic(), []
        command = [str(word) for word in (PACK / "ebm", *words, f"--device={self.given.device}", "--json")]
        with (self.out / "log.txt").open("a", 1) as log, subprocess.Popen(command, stdout=subprocess.PIPE) as child:
            try:
                print(*command, file=log)
                for line in child.stdout or ():
                    log.write(line.decode())
                    lines.append(json.loads(line))
            except BaseException:
                child.kill()
                raise
        if child.returncode < 0:
            raise PackError(f"ebm {words[0]} was ended by {signal.Signals(-child.returncode).name}")
        if child.returncode:
            sys.exit(child.returncode)
        return lines, time.monotonic() - start

    def unpack(self) -> None:
        inputs = self.out / "inputs"
        inputs.mkdir(exist_ok=True)
        for name, unpack in ("checkpoint", extract), ("tests", extract), ("paper", join), ("corpus", join):
            if not (inputs / name).exists():
                unpack(inputs / name, PACK, name)
        # Every model that is trained from it takes over its token limit. It may read either sentence.
        config = json.loads((inputs / "checkpoint/config.json").read_text())
        config["ebm"] = config.get("ebm", {}) | {"token_limit": self.given.token_limit, "sentence_version": 0}
        (inputs / "config.partial").write_text(json.dumps(config))
        (inputs / "config.partial").replace(inputs / "checkpoint/config.json")

    def train(self, output: Path, start: Path, row: Row, stage: str, *budget: str) -> tuple[dict[str, Any], float]:
        # Rounding the weights between stages would undo much of what so low a rate does.
        dtype = "bf16" if stage == row.stages[-1] else "f32"
        options = [f"--stage={stage}", f"--pairs={PAIRS_IN_A_BATCH[stage]}", f"--dtype={dtype}", *TRAINING.split()]
        corpus = self.out / "inputs" / CORPORA[row.sentence]
        reports, seconds = self.ebm(
            "train", corpus, "-o", output, "--model", start, *options, *row.options, *self.training, *budget
        )
        return reports[-1], seconds

    def plan(self) -> None:
        progress, trial = self.progress, self.out / "trial"
        if not progress.overhead:
            self.begin("timing one step of training", progress.scoring)
            shutil.rmtree(trial, ignore_errors=True)
            start = self.out / "inputs/checkpoint"
            _, progress.overhead = self.train(trial, start, ROWS["whole"], "cgte", "--steps=1", "--dtype=f32")
            shutil.rmtree(trial)
        self.save_progress()
        progress.row_time = plan_row_time(progress, 60 * self.given.minutes, 60 * self.given.step_minutes)
        progress.minutes = self.given.minutes
        self.save_progress()
        print(f"each row will train for {progress.row_time:.1f} s", file=sys.stderr)

    def run_stage(self, folder: str, start: Path, row: Row, stage: str) -> None:
        progress = self.progress
        share = 1 - EARLY_SHARE * (len(row.stages) - 1) if stage == row.stages[-1] else EARLY_SHARE
        self.begin(f"{row.title}: {stage}", (OVERHEADS_IN_A_STOP + 1) * progress.overhead)
        pause = max(self.time_left() - MARGIN * progress.overhead, 0.001)
        budget = f"--minutes={share * progress.row_time / 60:g}", f"--pause={pause / 60:g}", "--resume"
        report, _ = self.train(self.out / folder, start, row, stage, *budget)
        if report["paused"]:
            raise StepOver
        progress.reports[folder] = report
        self.save_progress()

    def run_row(self, name: str) -> None:
        """Only its last model is kept, as the others and the optimiser's states would fill a disk."""
        progress, row, model = self.progress, ROWS[name], self.out / "inputs/checkpoint"
        for number, stage in enumerate(row.stages):
            folder = f"{name}-{stage}"
            if folder not in progress.reports:
                self.run_stage(folder, model, row, stage)
            if number:
                shutil.rmtree(model, ignore_errors=True)
            model = self.out / folder
            (model / "training.safetensors").unlink(missing_ok=True)
        self.begin(f"{row.title}: scoring", progress.scoring)
        options = ["--model", str(model), f"--sentence={row.sentence}", *eval_options(self.given)]
        progress.scores[name], seconds = self.ebm("eval", self.out / "inputs/tests/manifest.tsv", *options)
        progress.scoring = progress.scoring or seconds
        self.save_progress()

    def advance(self) -> None:
        waiting = [name for name in ROWS if name not in self.progress.scores]
        if not waiting:
            return
        try:
            self.unpack()
            for name in waiting:
                if name != UNTUNED and not self.progress.row_time:
                    self.plan()
                self.run_row(name)
        finally:
            self.save_progress()

    def table(self) -> str:
        progress, rows = self.progress, []
        for name, scores in progress.scores.items():
            reports = [progress.reports[f"{name}-{stage}"] for stage in ROWS[name].stages]
            steps = " + ".join(str(each["step"]) for each in reports) or "0"
            rows.append(([ROWS[name].title, f"{sum(each['tokens'] for each in reports):,}", steps], scores))
        ending = f"{len(rows)} of {len(ROWS)} rows, in {progress.spent / 60:.1f} of {self.given.minutes:g} minutes"
        return f"{format_table(['Recipe', 'Tokens', 'Steps'], rows)}\n\n{ending}\n"


def parse_arguments() -> tuple[argparse.Namespace, list[str]]:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("minutes", type=float, help="for all the calls together")
    parser.add_argument("--step-minutes", type=float, default=9, help="for one call (default: %(default)s)")
    parser.add_argument("--out", type=Path, default=Path("out/experiment"), help="(default: %(default)s)")
    add_sample_options(parser)
    parser.add_argument("--token-limit", type=int, default=512, help="of a sentence (default: %(default)s)")
    parser.add_argument("--device", default="cuda", help="cuda (the default) or cpu")
    given, training = parser.parse_known_args()
    if not all(0 < minutes < 1e7 for minutes in (given.minutes, given.step_minutes)):
        parser.error("minutes must be above 0, and below ten million")
    if training and sys.argv[1].startswith("-"):
        parser.error("give the minutes first")
    if taken := OWN_OPTIONS & {word.partition("=")[0] for word in training}:
        parser.error(f"the experiment sets {min(taken)} itself")
    return given, training


def run(given: argparse.Namespace, training: list[str]) -> int:
    given.out.mkdir(parents=True, exist_ok=True)
    try:
        fcntl.flock(os.open(given.out, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise PackError(f"{given.out}: another experiment is running in it") from None
    experiment, status = Experiment(given, training), 0
    try:
        experiment.advance()
    except StepOver:
        status = os.EX_TEMPFAIL
    (given.out / "table.md").write_text(experiment.table())
    print(experiment.table(), end="Call it again to go on.\n" if status else "")
    return status


def main() -> None:
    for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(run(*parse_arguments()))
    except PackError as error:
        sys.exit(f"experiment: {error}")
    except OSError as error:
        sys.exit(f"experiment: {error.filename}: {error.strerror}" if error.filename else f"experiment: {error}")


if __name__ == "__main__":
    main()
