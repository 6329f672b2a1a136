"""Runs the unfinished steps of a plan on a pool of threads."""

import sys
import threading
import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from corpus.system import CorpusError

SECONDS_BETWEEN_UPDATES = 20


@dataclass(frozen=True)
class Step:
    """Makes one output, whose existence marks the step as done. Its action returns a line for the log."""

    output: Path
    action: Callable[[], str]
    needs: tuple[Path, ...] = ()


def run_steps(steps: Iterable[Step], root: Path, jobs: int, update: Callable[[], object]) -> int:
    """Returns the number of steps that failed. A failure stops only the steps that need its output.

    `update` is called now and then, and when the run ends or is interrupted.
    """
    futures: dict[Path, Future[bool]] = {}
    lock = threading.Lock()
    updated = time.monotonic()

    def perform(step: Step) -> bool:
        nonlocal updated
        # The pool starts steps in order, so whatever this one waits for is already running or done.
        if not all(futures[need].result() for need in step.needs if need in futures):
            return False
        if step.output.exists():
            return True
        start = time.monotonic()
        try:
            outcome = step.action()
        except (CorpusError, OSError) as error:
            outcome = f"FAILED: {error}"
        with lock:
            print(f"{step.output.relative_to(root)}: {outcome} ({time.monotonic() - start:.1f} s)", file=sys.stderr)
            if time.monotonic() - updated >= SECONDS_BETWEEN_UPDATES:
                update()
                updated = time.monotonic()
        return step.output.exists()

    pool = ThreadPoolExecutor(jobs)
    try:
        for step in steps:
            # Of two steps for one output the first counts, or an earlier step could wait for a later one.
            if step.output not in futures:
                futures[step.output] = pool.submit(perform, step)
        return sum(not future.result() for future in futures.values())
    finally:
        pool.shutdown(cancel_futures=True)
        update()
