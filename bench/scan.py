"""Measures `ebm scan` on real security fixes: how many of its verdicts are decided, and how many are wrong.

Each fix is learned from one build and sought, stripped, in every other. The first run downloads and compiles for about
half an hour of processor time, and goes on where it stopped.
"""

import argparse
import json
import os
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from fixes import BUILDS, ROOT, SIDES, Builder, Fix, load_fixes


@dataclass(frozen=True)
class Case:
    """One build of one side of a fix, with the verdict on each function that the fix changed."""

    fix: Fix
    build: str
    truth: str
    verdicts: tuple[str, ...]

    def outcomes(self) -> list[str]:
        return [self.outcome(verdict) for verdict in self.verdicts]

    def outcome(self, verdict: str) -> str:
        return "undetermined" if verdict == "undetermined" else "right" if verdict == self.truth else f"false {verdict}"

    def file_outcome(self) -> str:
        """A file is vulnerable if any function is, and else fixed if any is."""
        return self.outcome(next((side for side in SIDES if side in self.verdicts), "undetermined"))


def scan(ebm: str, builder: Builder, fix: Fix, reference: str) -> list[Case]:
    if not builder.has_effect(fix, reference):
        return []
    targets = {
        str(builder.program(fix, side, build).with_suffix(".stripped")): (build, side)
        for build in BUILDS
        for side in SIDES
        if build != reference and builder.has_effect(fix, build)
    }
    references = [f"--{side}={builder.program(fix, side, reference)}" for side in SIDES]
    command = [ebm, "scan", "--json", "--threads=1", *references, *targets]
    rows = [json.loads(line) for line in subprocess.check_output(command).splitlines()]
    return [
        Case(fix, build, side, tuple(row["verdict"] for row in rows if row["file"] == path))
        for path, (build, side) in targets.items()
    ]


def describe(outcomes: list[str]) -> str:
    counts = Counter(outcomes)
    decided = len(outcomes) - counts["undetermined"]
    wrong = decided - counts["right"]
    shares = f"{decided / max(len(outcomes), 1):8.1%} {wrong / max(decided, 1):6.1%}"
    return f"{len(outcomes):6} {shares} {counts['false fixed']:6} {counts['false vulnerable']:6}"


def print_row(title: str, cases: list[Case]) -> None:
    functions = [outcome for case in cases for outcome in case.outcomes()]
    print(f"{title:36}{describe(functions)}   {describe([case.file_outcome() for case in cases])}")


def main() -> None:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ebm", default=str(ROOT / "build/ebm"))
    parser.add_argument("--folder", type=Path, default=cache / "ebm/fixes", help="where the builds are kept")
    parser.add_argument(
        "--reference", choices=BUILDS, default="x86_64-O2", help="the build that fixes are learned from"
    )
    parser.add_argument("--only", choices=["tuned", "untuned"], help="leave out the other fixes")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--each", action="store_true", help="add a row for each fix")
    options = parser.parse_args()

    builder = Builder(options.folder)
    fixes = [fix for fix in load_fixes() if options.only in (None, "tuned" if fix.tuned else "untuned")]
    # The fixes of a package share its files, so one job does them all.
    packages = [[fix for fix in fixes if fix.package == name] for name in dict.fromkeys(fix.package for fix in fixes)]
    with ThreadPoolExecutor(options.jobs) as pool:
        found = pool.map(lambda some: [scan(options.ebm, builder, fix, options.reference) for fix in some], packages)
        cases = [case for package in found for each in package for case in each]

    columns = " count  decided  wrong  false  false"
    print(f"{'':36}{'Functions':38}Files\n{'':36}{columns}   {columns}\n{'':60}fixed  vuln.{'':27}fixed  vuln.")
    for tuned in sorted({fix.tuned for fix in fixes}, reverse=True):
        group = [case for case in cases if case.fix.tuned == tuned]
        print_row(f"{len({case.fix for case in group})} fixes, {'' if tuned else 'not '}tuned on", group)
        for build in dict.fromkeys(case.build for case in group):
            print_row(f"  {build}", [case for case in group if case.build == build])
        for fix in dict.fromkeys(case.fix for case in group if options.each):
            print_row(f"  {fix.package} {fix.name}", [case for case in group if case.fix == fix])


if __name__ == "__main__":
    main()
