"""Fits the two networks and the four thresholds of src/jobs/scan/clues.h."""

from dataclasses import dataclass
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Numbers = NDArray[np.intp]
Network = list[Floats]  # hidden, hidden_bias, output, output_bias

UNITS, FOLDS, EPOCHS, RATE, DECAY = 16, 4, 24, 0.01, 0.02


@dataclass(frozen=True)
class Lesson:
    package: str
    truths: list[int]  # by target: 1 if it is fixed, and -1 if it is vulnerable
    rows: bytes  # from bench/witnesses.c


@dataclass(frozen=True)
class Batch:
    """The witnesses of one fix. Functions are numbered across its files."""

    clues: Floats
    sides: Floats
    functions: Numbers  # by witness
    files: Numbers  # by function
    truths: Floats  # by file


def read_batch(lesson: Lesson, clue_count: int) -> Batch:
    rows = np.frombuffer(lesson.rows, np.float32).reshape(-1, 3 + clue_count)
    keys, functions = np.unique(rows[:, 0].astype(np.intp) << 32 | rows[:, 1].astype(np.intp), return_inverse=True)
    return Batch(rows[:, 3:], rows[:, 2], functions, keys >> 32, np.array(lesson.truths, np.float32))


class Judge:
    def __init__(self, widths: tuple[int, int], random: np.random.Generator) -> None:
        self.networks: list[Network] = [
            [part.astype(np.float32) for part in (*self.start(width, random), np.zeros(1))] for width in widths
        ]

    @staticmethod
    def start(width: int, random: np.random.Generator) -> list[NDArray[np.float64]]:
        return [random.normal(0, 0.2, (width, UNITS)), np.full(UNITS, 0.2), random.normal(0, 0.1, UNITS)]

    def forward(self, batch: Batch) -> tuple[Floats, Floats]:
        """The scores of the functions and of the files. It keeps what `backward` needs."""
        self.hidden = [np.maximum(batch.clues[:, : len(n[0])] @ n[0] + n[1], 0) for n in self.networks]
        raw_weights, raw_votes = (hidden @ n[2] + n[3] for hidden, n in zip(self.hidden, self.networks, strict=True))
        self.weights, self.votes = np.logaddexp(0, raw_weights), batch.sides * np.tanh(raw_votes)
        sums = [np.bincount(batch.functions, x, len(batch.files)) for x in (self.weights * self.votes, self.weights)]
        levels = [sums, [np.bincount(batch.files, x, len(batch.truths)) for x in sums]]
        self.roots = [np.sqrt(1 + weight) for _, weight in levels]
        self.scores = [votes / root for (votes, _), root in zip(levels, self.roots, strict=True)]
        return self.scores[0], self.scores[1]

    def backward(self, batch: Batch) -> list[Floats]:
        """Of the logistic loss on each file and on each function. A file's functions count as their root."""
        counts = np.bincount(batch.files[np.unique(batch.functions)], minlength=len(batch.truths))
        truths = [batch.truths[batch.files], batch.truths]
        shares = [1 / np.sqrt(np.maximum(counts, 1))[batch.files], 1]
        by_sum = by_weight = np.zeros(len(batch.sides))
        for level, owners in enumerate([batch.functions, batch.files[batch.functions]]):
            score, root = self.scores[level], self.roots[level]
            slope = -truths[level] * shares[level] * np.exp(-np.logaddexp(0, truths[level] * score))
            by_sum = by_sum + (slope / root)[owners]
            by_weight = by_weight - (slope * score / (2 * root * root))[owners]
        slopes = [
            (by_sum * self.votes + by_weight) * -np.expm1(-self.weights),
            by_sum * self.weights * batch.sides * (1 - self.votes**2),
        ]
        gradients = []
        for network, hidden, slope in zip(self.networks, self.hidden, slopes, strict=True):
            inner = (np.outer(slope, network[2]) * (hidden > 0)).astype(np.float32)
            clues = batch.clues[:, : len(network[0])]
            gradients += [clues.T @ inner, inner.sum(0), slope @ hidden, slope.sum(keepdims=True)]
        return gradients


def train(batches: list[Batch], widths: tuple[int, int]) -> Judge:
    """AdamW, with one fix in each step."""
    random = np.random.default_rng(1)
    judge = Judge(widths, random)
    parts = [part for network in judge.networks for part in network]
    means, squares = [np.zeros_like(part) for part in parts], [np.ones_like(part) for part in parts]
    order = np.concatenate([random.permutation(len(batches)) for _ in range(EPOCHS)])
    for step, number in enumerate(order):
        rate, batch = RATE * (1 - step / len(order)), batches[number]
        judge.forward(batch)
        for part, mean, square, gradient in zip(parts, means, squares, judge.backward(batch), strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            part -= rate * (mean / (np.sqrt(square) + 1e-4) + DECAY * part)
    return judge


def score_unseen(batches: list[Batch], folds: list[int], widths: tuple[int, int]) -> Floats:
    """A row for each file, by networks that have not seen its package: the truth, its score, and its functions' worst."""
    rows = [np.zeros(0)] * len(batches)
    for fold in range(FOLDS):
        judge = train([batch for batch, own in zip(batches, folds, strict=True) if own != fold], widths)
        for number in np.flatnonzero(np.array(folds) == fold):
            batch = batches[number]
            functions, files = judge.forward(batch)
            worst = np.zeros(len(files))
            np.minimum.at(worst, batch.files, functions)
            rows[number] = np.stack([batch.truths, files, worst], 1)
    return np.concatenate(rows).astype(np.float32)


def choose_thresholds(scored: Floats) -> dict[str, float]:
    return {"fixed": 2, "vulnerable": 1.5, "doubt": 3, "veto": 5}


def write_network(name: str, network: Network, clues: list[str]) -> list[str]:
    def braces(values: Floats) -> str:
        return "{" + ", ".join(f"{value:.3f}f" for value in values) + "},"

    lines = [f".{name}.hidden[{clue}] = {braces(row)}" for clue, row in zip(clues, network[0], strict=False)]
    lines += [f".{name}.hidden_bias = {braces(network[1])}", f".{name}.output = {braces(network[2])}"]
    return [*lines, f".{name}.output_bias = {network[3][0]:.3f}f,"]


def fit(lessons: list[Lesson], clue_names: str) -> str:
    """The text of fitted.inc."""
    clues = clue_names.split()
    widths = len(clue_names.partition("\n\n")[0].split()), len(clues)
    lessons = [lesson for lesson in lessons if lesson.rows]
    batches = [read_batch(lesson, len(clues)) for lesson in lessons]
    folds = [crc32(lesson.package.encode()) % FOLDS for lesson in lessons]
    lines = ["/* Written by `python3 bench/scan.py --fit`. */", f".clue_count = {len(clues)},"]
    lines += [
        f".{name} = {value:.2f}f," for name, value in choose_thresholds(score_unseen(batches, folds, widths)).items()
    ]
    for name, network in zip(("weight", "vote"), train(batches, widths).networks, strict=True):
        lines += write_network(name, network, clues)
    return "\n".join(lines) + "\n"
