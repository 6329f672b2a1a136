"""Measures ebm's commands side by side with `objdump -d`: wall time, processor time and peak memory."""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


@dataclass(frozen=True)
class Cost:
    seconds: float
    processor_seconds: float
    megabytes: float


def measure(command: list[str]) -> Cost:
    # A child's peak memory starts at its parent's, so GNU time, which is small, stands between.
    timed = ["time", "--format=%U %S %M", *command]
    start = time.perf_counter()
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=False)
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    user, system, kibibytes = map(float, done.stderr.split()[-3:])
    return Cost(seconds, user + system, kibibytes * 1024 / 1e6)


def can_disassemble(objdump: str, path: str) -> bool:
    done = subprocess.run([objdump, "-d", "--stop-address=0", path], capture_output=True, check=False)
    return done.returncode == 0 and b"can't disassemble" not in done.stderr


def demonstration_files() -> list[str]:
    folder = subprocess.run([ROOT / "tools/get-demo-files"], stdout=subprocess.PIPE, text=True, check=True).stdout
    return [f"{folder.strip()}/{name}" for name in ("liblua.a", "lua-arm64.stripped")]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", metavar="FILE", help="REFERENCE TARGET (default: the demonstration's)")
    parser.add_argument("--ebm", default=str(ROOT / "build/ebm"))
    parser.add_argument("--objdump", default="objdump", help="one that knows the CPU of either file")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--threads", help="passed to ebm")
    arguments = parser.parse_args()
    if len(arguments.files) not in (0, 2) or arguments.runs < 1:
        parser.error("give two files or none, and at least one run")
    return arguments


def compare(arguments: argparse.Namespace, tiny: str) -> None:
    reference, target = arguments.files or demonstration_files()
    # All but `match` run on one file, which objdump must be able to read.
    single = next((path for path in (target, reference) if can_disassemble(arguments.objdump, path)), None)
    if single is None:
        sys.exit(f"{arguments.objdump} can disassemble neither file; name another with --objdump")
    options = ["--threads", arguments.threads] if arguments.threads else []
    commands = {
        "objdump -d": [arguments.objdump, "-d", single],
        "ebm functions": [arguments.ebm, "functions", single, *options],
        "ebm embed": [arguments.ebm, "embed", single, *options],
        "ebm match": [arguments.ebm, "match", reference, target, *options],
        "start-up": [arguments.ebm, "match", tiny, tiny, *options],
    }
    # Commands take turns, so that a busy moment falls on all of them.
    rounds = [{name: measure(command) for name, command in commands.items()} for _ in range(arguments.runs)]

    print(f"match: {reference} {target}\nstart-up: match, on an object with one function\nthe others: {single}")
    print(f"median of {arguments.runs} runs, on {len(os.sched_getaffinity(0))} processors\n")
    print(f"{'COMMAND':<14}{'SECONDS':>9}{'x OBJDUMP':>11}{'CPU SECONDS':>13}{'PEAK MB':>9}")
    baseline = statistics.median(costs["objdump -d"].seconds for costs in rounds)
    for name in commands:
        seconds = statistics.median(costs[name].seconds for costs in rounds)
        processor_seconds = statistics.median(costs[name].processor_seconds for costs in rounds)
        peak = max(costs[name].megabytes for costs in rounds)
        print(f"{name:<14}{seconds:>9.3f}{seconds / baseline:>11.2f}{processor_seconds:>13.2f}{peak:>9.0f}")


def main() -> None:
    arguments = parse_arguments()
    with tempfile.TemporaryDirectory() as folder:
        tiny = f"{folder}/tiny.o"
        source = "int twice(int number) { return 2 * number; }"
        subprocess.run(["cc", "-xc", "-c", "-o", tiny, "-"], input=source, text=True, check=True)
        compare(arguments, tiny)


if __name__ == "__main__":
    main()
