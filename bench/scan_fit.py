"""Fits the two networks and the thresholds of src/jobs/scan/clues.h."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate, product
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
Numbers = NDArray[np.intp]
Network = list[Floats]  # hidden, hidden_bias, output, output_bias
Widths = tuple[int, ...]  # how many clues there are, up to the end of each group in clues.h

UNITS, FOLDS, EPOCHS, RATE, DECAY = 16, 4, 24, 0.01, 0.02
# The columns of bench/witnesses.c. The clues follow.
TARGET, JUDGEMENT, CHANGED, IS_PRESENT, IS_HEARD, EXACTLY, SIDE = range(7)
VOTE, SUREST = 3, 6  # LOUDEST_VOTE and SUREST_SCORE in src/jobs/scan
# What a wrong verdict costs, beside none.
FALSE_ALARM, FALSE_PASS = 4, 25
NEVER = 1e6  # as a threshold


@dataclass(frozen=True)
class Lesson:
    package: str
    truths: list[int]  # by target: 1 if it is fixed, and -1 if it is vulnerable
    rows: bytes  # from bench/witnesses.c
    share: float  # how much it counts


@dataclass(frozen=True)
class Batch:
    """The witnesses of one fix. Judgements are numbered across its files."""

    clues: Floats
    sides: Floats
    functions: Numbers  # by witness: its judgement
    files: Numbers  # by judgement
    heads: Floats  # by judgement: the columns before SIDE
    truths: Floats  # by file


def read_batch(lesson: Lesson, clue_count: int, only_heard: bool) -> Batch:
    rows = np.frombuffer(lesson.rows, np.float32).reshape(-1, SIDE + 1 + clue_count)
    if only_heard:
        rows = rows[(rows[:, IS_HEARD] > 0) & (rows[:, SIDE] != 0)]
    keys = rows[:, TARGET].astype(np.intp) << 32 | rows[:, JUDGEMENT].astype(np.intp)
    keys, firsts, functions = np.unique(keys, return_index=True, return_inverse=True)
    clues, truths = rows[:, SIDE + 1 :].copy(), np.array(lesson.truths, np.float32)
    return Batch(clues, rows[:, SIDE], functions, keys >> 32, rows[firsts, :SIDE], truths)


class Judge:
    """The first network gives a weight, and the second a gain for each lean."""

    def __init__(self, widths: Widths, random: np.random.Generator) -> None:
        builds, context, whole = widths
        self.networks = [self.start(builds, 1, 0, random), self.start(context, whole - context, -2, random)]

    @staticmethod
    def start(inputs: int, outputs: int, bias: float, random: np.random.Generator) -> Network:
        hidden, output = random.normal(0, 0.2, (inputs, UNITS)), random.normal(0, 0.1, (UNITS, outputs))
        return [part.astype(np.float32) for part in (hidden, np.full(UNITS, 0.2), output, np.full(outputs, bias))]

    def forward(self, batch: Batch) -> tuple[Floats, Floats]:
        """The scores of the functions and of the files. It keeps what `backward` needs."""
        self.hidden = [np.maximum(batch.clues[:, : len(n[0])] @ n[0] + n[1], 0) for n in self.networks]
        raw = [hidden @ n[2] + n[3] for hidden, n in zip(self.hidden, self.networks, strict=True)]
        weights, self.gains = (np.log1p(np.exp(np.minimum(each, 80))) for each in raw)
        self.leans = batch.clues[:, len(self.networks[1][0]) :]
        self.weights = weights[:, 0] * abs(batch.sides)
        self.votes = batch.sides * VOTE * np.tanh((self.gains * self.leans).sum(1))
        sums = [np.bincount(batch.functions, x, len(batch.files)) for x in (self.weights * self.votes, self.weights)]
        levels = [sums, [np.bincount(batch.files, x, len(batch.truths)) for x in sums]]
        self.roots = [np.sqrt(1 + weight) for _, weight in levels]
        self.scores = [votes / root for (votes, _), root in zip(levels, self.roots, strict=True)]
        return self.scores[0], self.scores[1]

    def backward(self, batch: Batch) -> list[Floats]:
        """Of the logistic loss on each file and on each function. A file's functions count as their root."""
        counts = np.bincount(batch.files[np.unique(batch.functions)], minlength=len(batch.truths))
        truths = [batch.truths[batch.files], batch.truths]
        shares = [1 / np.sqrt(np.maximum(counts, 1))[batch.files], np.ones(len(batch.truths))]
        by_sum = by_weight = np.zeros(len(batch.sides))
        for level, owners in enumerate([batch.functions, batch.files[batch.functions]]):
            score, root = self.scores[level], self.roots[level]
            slope = -truths[level] * shares[level] * np.exp(-np.logaddexp(0, truths[level] * score))
            by_sum = by_sum + (slope / root)[owners]
            by_weight = by_weight - (slope * score / (2 * root * root))[owners]
        by_vote = by_sum * self.weights * batch.sides * (VOTE - self.votes**2 / VOTE)
        slopes = [
            ((by_sum * self.votes + by_weight) * -np.expm1(-self.weights)).astype(np.float32)[:, None],
            by_vote.astype(np.float32)[:, None] * self.leans * -np.expm1(-self.gains),
        ]
        gradients = []
        for network, hidden, slope in zip(self.networks, self.hidden, slopes, strict=True):
            inner = slope @ network[2].T * (hidden > 0)
            clues = batch.clues[:, : len(network[0])]
            gradients += [clues.T @ inner, inner.sum(0), hidden.T @ slope, slope.sum(0)]
        return gradients


def train(lessons: list[Lesson], widths: Widths) -> Judge:
    """AdamW, with one fix in each step."""
    batches = [read_batch(lesson, widths[-1], True) for lesson in lessons]
    random = np.random.default_rng(1)
    judge = Judge(widths, random)
    parts = [part for network in judge.networks for part in network]
    means, squares = [np.zeros_like(part) for part in parts], [np.ones_like(part) for part in parts]
    order = np.concatenate([random.permutation(len(batches)) for _ in range(EPOCHS)])
    order = order[random.random(len(order)) < np.sqrt([each.share for each in lessons])[order]]
    for step, number in enumerate(order):
        rate, batch = RATE * (1 - step / len(order)), batches[number]
        judge.forward(batch)
        for part, mean, square, gradient in zip(parts, means, squares, judge.backward(batch), strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            part -= rate * (mean / (np.sqrt(square) + 1e-4) + DECAY * part)
    return judge


def tally(judge: Judge, batch: Batch) -> Floats:
    """As verdict.c does. For each file: the truth, its score, its functions' worst and best, and if half is seen."""
    scores, exactly = judge.forward(batch)[0], batch.heads[:, EXACTLY]
    scores = np.where(exactly == 0, scores, exactly * np.maximum(exactly * scores, SUREST))
    weights = judge.roots[0] ** 2 - 1
    rows = np.zeros((len(batch.truths), 5), np.float32)
    for file, truth in enumerate(batch.truths):
        own = np.flatnonzero(batch.files == file)
        own = own[np.lexsort((scores[own], -batch.heads[own, IS_HEARD], batch.heads[own, CHANGED]))]
        worst = own[np.unique(batch.heads[own, CHANGED], return_index=True)[1]]
        heard = worst[batch.heads[worst, IS_HEARD] > 0]
        score = scores[heard].clip(-SUREST, SUREST).sum()
        is_seen = 2 * weights[heard[scores[heard] > 0]].sum() >= weights[worst].sum()
        chance = 1 + np.log(max(len(heard), 1)) / 6
        rows[file] = truth, score, scores[heard].min(initial=0) / chance, scores[heard].max(initial=0) / chance, is_seen
    return rows


def score_unseen(lessons: list[Lesson], widths: Widths) -> list[Floats]:
    """The tally of each lesson, by networks that have not seen its package."""
    folds = [crc32(lesson.package.encode()) % FOLDS for lesson in lessons]
    judges = [
        train([lesson for lesson, own in zip(lessons, folds, strict=True) if own != fold], widths)
        for fold in range(FOLDS)
    ]
    return [tally(judges[fold], read_batch(each, widths[-1], False)) for each, fold in zip(lessons, folds, strict=True)]


def rule(tallies: Floats, fixed: float, doubt: float, vulnerable: float, veto: float, hope: float) -> Floats:
    """1 for fixed, -1 for vulnerable, and else 0."""
    _, score, worst, best, is_seen = tallies.T
    is_fixed = (score >= fixed) & (worst > -doubt) & (is_seen > 0)
    is_vulnerable = ((score <= -vulnerable) | (worst <= -veto)) & (best < hope)
    return np.where(is_vulnerable, -1, is_fixed).astype(np.float32)


def choose_thresholds(tallies: Floats, shares: Floats, hopes: list[float]) -> dict[str, float]:
    def cost(thresholds: tuple[float, ...]) -> float:
        truths, said = tallies[:, 0], rule(tallies, *thresholds)
        return float(shares @ np.where(said == -truths, np.where(said > 0, FALSE_PASS, FALSE_ALARM), said == 0))

    least, doubts, vetoes = [1, 1.5, 2, 2.5, 3, 3.5, 4, 6], [0.5, 1, 1.5, 2, 2.5, 3], [3, 4, 5, 6]
    best = min(product(least, doubts, least, vetoes, hopes), key=cost)
    return dict(zip(("fixed", "doubt", "vulnerable", "veto", "hope"), best, strict=True))


def write_thresholds(lessons: list[Lesson], clues: list[str], widths: Widths) -> Iterator[str]:
    """A part of a fix that is there does not make up for one that is not, unless the compiler may explain the other."""
    tallies = np.concatenate(score_unseen(lessons, widths))
    sizes, column = [len(lesson.truths) for lesson in lessons], clues.index("CLUE_RECOMPILED")
    shares = np.repeat([lesson.share for lesson in lessons], sizes).astype(np.float32)
    modes = np.repeat([read_batch(each, len(clues), False).clues[:, column].any() for each in lessons], sizes)
    for name, some, hopes in ("usual", ~modes, [NEVER]), ("recompiled", modes, [1, 1.5, 2, 3, 4, NEVER]):
        for key, value in choose_thresholds(tallies[some], shares[some], hopes).items():
            yield f".{name}.{key} = {value:.1f}f,"


def write_network(name: str, network: Network, clues: list[str]) -> list[str]:
    def braces(values: Floats) -> str:
        return "{" + ", ".join(f"{value:.3f}f" for value in values) + "},"

    lines = [f".{name}.hidden[{clue}] = {braces(row)}" for clue, row in zip(clues, network[0], strict=False)]
    lines += [f".{name}.output[{number}] = {braces(row)}" for number, row in enumerate(network[2].T)]
    return [*lines, f".{name}.hidden_bias = {braces(network[1])}", f".{name}.output_bias = {braces(network[3])}"]


def fit(lessons: list[Lesson], clue_names: str) -> str:
    """The text of fitted.inc."""
    clues = clue_names.split()
    widths = tuple(accumulate(len(group.split()) for group in clue_names.strip().split("\n\n")))
    lessons = [lesson for lesson in lessons if lesson.rows]
    lines = ["/* Written by `python3 bench/scan.py --fit`. */", f".clue_count = {len(clues)},"]
    lines += write_thresholds(lessons, clues, widths)
    for name, network in zip(("weight", "gains"), train(lessons, widths).networks, strict=True):
        lines += write_network(name, network, clues)
    return "\n".join(lines) + "\n"
