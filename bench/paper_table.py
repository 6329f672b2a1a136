"""Scores models by `ebm eval` in the columns of the paper's table, and lays that table out."""

import argparse
from typing import Any

PAIRS = "optimisation,architecture"
# The lines of `ebm eval --json`, for one size of pool.
Scores = list[dict[str, Any]]


def add_sample_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--pool", type=int, default=1000, help="functions to rank (default: %(default)s)")
    parser.add_argument("--queries", type=int, help="the most for a pair of builds, or 0 for all (default: --pool)")


def eval_options(given: argparse.Namespace, pairs: str = PAIRS) -> list[str]:
    queries = given.pool if given.queries is None else given.queries
    return [f"--pairs={pairs}", f"--pools={given.pool}", f"--queries={queries}", "--evidence=model", "--json"]


def heading(score: dict[str, Any]) -> str:
    """What sets the query's build apart from the reference's, as in O0,O3 or mips."""
    if score["query"] is None:
        return "mean"
    query, reference = score["query"].split("-"), score["reference"].split("-")
    if score["kind"] == "optimisation":
        return f"{query[2]},{reference[2]}"
    own = "-".join(part for part in query if part not in reference)
    return f"{own},{query[2]}" if score["kind"] == "compiler" else own or score["query"]


def span(numbers: list[int]) -> str:
    return " to ".join(f"{number:,}" for number in sorted({min(numbers), max(numbers)}))


def format_table(labels: list[str], rows: list[tuple[list[str], Scores]]) -> str:
    """In Markdown. Each row has a cell for each label, and all were scored on the same functions."""
    first = rows[0][1]
    table = [[*labels, *map(heading, first)]]
    table += [[*cells, *(f"{each['model']['mrr']:.3f}".removeprefix("0") for each in scores)] for cells, scores in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    table.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, cells, widths)) + " |" for cells in table]
    pools, queries = (span([each[key] for each in first if each["query"]]) for key in ("pool", "queries"))
    return "\n".join([f"MRR in a pool of {pools}, with {queries} queries for each pair of builds", "", *lines])
