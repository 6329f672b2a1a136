"""The logistic model that turns a library's evidence into its confidence."""

import numpy as np
from numpy.typing import NDArray

from identify.presence import Case

Vector = NDArray[np.float64]
# The cases are nearly separable, so a weaker penalty gives weights that do badly on the other half of the libraries.
PENALTY = 4.0
STEPS = 500


def evidence_names(cases: list[Case]) -> list[str]:
    return [*next(case.row for case in cases if case.row)["evidence"], "shared_percent"]


def features(case: Case, count: int) -> Vector:
    """A library that was not nominated, or whose code others explain, has no evidence."""
    counts = [0] * count
    if case.row and case.row["evidence"]["shared_words"]:
        counts = [*case.row["evidence"].values(), 100 * case.row["coverage"]]
    return np.append(np.log1p(counts), 1)


def fit(cases: list[Case]) -> Vector:
    """What is shared may only raise the confidence, and what is missing may only lower it."""
    names = evidence_names(cases)
    inputs = np.array([features(case, len(names)) for case in cases])
    truth = np.array([case.is_there for case in cases])
    signs = [1 if name.startswith("shared") else -1 for name in names] + [0]
    weights = np.zeros(len(signs))
    # Newton's method on one weight at a time, which makes the bounds easy to keep.
    for _ in range(STEPS):
        for at, sign in enumerate(signs):
            chances = 1 / (1 + np.exp(-inputs @ weights))
            penalty = PENALTY * abs(sign)
            slope = inputs[:, at] @ (chances - truth) + penalty * weights[at]
            curve = inputs[:, at] ** 2 @ (chances * (1 - chances)) + penalty
            weights[at] -= np.clip(slope / curve, -0.5, 0.5)
            if sign * weights[at] < 0:
                weights[at] = 0
    return weights


def predict(weights: Vector, case: Case) -> float:
    return float(1 / (1 + np.exp(-features(case, len(weights) - 1) @ weights)))


def source(weights: Vector, cases: list[Case], model_hash: int) -> str:
    clues = [f"clues[EBM_{name.upper()}]" for name in evidence_names(cases)[:-1]]
    fields = [*clues, "shared_percent", "bias"]
    lines = [f".model_hash = {model_hash:#018x},", f".clue_count = {len(clues)},"]
    lines += [f".{field} = {weight:.3f}f," for field, weight in zip(fields, weights, strict=True)]
    return "\n".join(["/* Written by `python3 bench/identify --fit`. */", *lines, ""])
