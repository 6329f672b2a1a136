"""The logistic model that turns a library's evidence into its confidence."""

import numpy as np
from numpy.typing import NDArray

from identify.presence import Case, Row

Vector = NDArray[np.float64]
PENALTY = 0.1
STEPS = 2000


def features(row: Row) -> Vector:
    return np.append(np.log1p(list(row["evidence"].values())), 1)


def fit(cases: list[Case]) -> Vector:
    """What is shared may only raise the confidence, and what is missing may only lower it."""
    examples = [(case.row, case.is_there) for case in cases if case.row and case.row["evidence"]["shared_words"]]
    inputs = np.array([features(row) for row, _ in examples])
    truth = np.array([is_there for _, is_there in examples])
    signs = [1 if name.startswith("shared") else -1 for name in examples[0][0]["evidence"]] + [0]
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
    if not case.row or not case.row["evidence"]["shared_words"]:
        return 0.0
    return float(1 / (1 + np.exp(-features(case.row) @ weights)))


def source(weights: Vector, cases: list[Case]) -> str:
    names = [*next(case.row for case in cases if case.row)["evidence"], "bias"]
    lines = [f"{weight:.3f}f, /* {name} */\n" for name, weight in zip(names, weights, strict=True)]
    return "/* Written by `python3 bench/identify --fit`. */\n" + "".join(lines)
