"""Measures `ebm scan` on real security fixes, file by file, or with --fit fits its judgement to them.

The first run fetches the binaries of updates.toml and builds those of fixes.toml, in about ten minutes.
"""

import argparse
import json
import os
import subprocess
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import fixes
import scan_fit
import updates
from updates import ROOT, SIDES, Update

SAME_RELEASE, OTHER_RELEASE, CROSSED = "the same release, another CPU", "another release", "A and B from two releases"
# Two releases differ by other patches too, so these labels are less sure. Half of the targets are a worst case.
CROSSED_SHARE = 0.25
FROM_OTHERS = "A and B for other CPUs, or with other options"


@dataclass(frozen=True)
class Target:
    path: Path
    truth: str
    group: str


@dataclass(frozen=True)
class Trial:
    """Two builds to learn a fix from, and the files to look for it in."""

    name: str
    package: str
    left_out: bool
    builds: tuple[Path, Path]
    targets: tuple[Target, ...]
    share: float = 1  # how much it counts in the fitting


def trials_of(update: Update) -> Iterator[Trial]:
    vulnerable, fixed, *rest = builds = [build for build in update.builds if build.path.exists()]
    package = update.name.partition("-")[2]
    if (vulnerable, fixed) != update.builds[:2]:
        return
    targets = [Target(b.path, b.truth, SAME_RELEASE if b.release == fixed.release else OTHER_RELEASE) for b in rest]
    yield Trial(update.name, package, update.left_out, (vulnerable.path, fixed.path), tuple(targets))
    # The fitting also learns each fix from one other CPU, which differs from update to update.
    pairs = [pair for pair in zip(update.builds[2::2], update.builds[3::2], strict=False) if set(pair) <= set(rest)]
    if pairs := [pair for pair in pairs if pair[1].release == fixed.release and not update.left_out]:
        before, after = pairs[crc32(update.name.encode()) % len(pairs)]
        targets = [
            Target(b.path, b.truth, FROM_OTHERS) for b in builds if b.release == fixed.release and b.cpu != after.cpu
        ]
        yield Trial(f"{update.name} from {after.cpu}", package, False, (before.path, after.path), tuple(targets))
    # Another release with the same upstream version stands in for one side. The compilers then differ too, and in some
    # targets they point the wrong way.
    for other in rest:
        before, after = (vulnerable, other) if other.truth == "fixed" else (other, fixed)
        is_alike = other.version.rpartition("-")[0] == fixed.version.rpartition("-")[0] and "deb" not in before.version
        if other.cpu == fixed.cpu and other.release != fixed.release and is_alike:
            crossed = [b for b in builds if b not in (before, after) and b.cpu in updates.CPUS_OF_OTHERS]
            targets = [Target(b.path, b.truth, CROSSED) for b in crossed if b.release in (fixed.release, other.release)]
            name = f"{update.name} with {other.version}"
            yield Trial(name, package, update.left_out, (before.path, after.path), tuple(targets), CROSSED_SHARE)


def built_trial(builder: fixes.Builder, fix: fixes.Fix) -> Iterator[Trial]:
    builds = [build for build in fixes.BUILDS if builder.has_effect(fix, build)]
    for reference in builds:
        is_first = reference == next(iter(fixes.BUILDS))
        vulnerable, fixed = (builder.program(fix, side, reference) for side in SIDES)
        targets = [
            Target(builder.program(fix, side, build).with_suffix(".stripped"), side, group)
            for build in builds
            for side in SIDES
            if build != reference and (group := f"single files, {build}" if is_first else FROM_OTHERS)
        ]
        name, package = f"{fix.package} {fix.name} from {reference}", fix.package.replace(".", "_")
        if targets and (is_first or not fix.left_out):
            yield Trial(name, package, fix.left_out, (vulnerable, fixed), tuple(targets), 1 / len(fixes.BUILDS))


def scan(ebm: Path, trial: Trial) -> list[str]:
    """A verdict for each target. Builds that are refused decide nothing."""
    builds = [f"--{side}={path}" for side, path in zip(SIDES, trial.builds, strict=True)]
    command = [str(ebm), "scan", "--json", "--threads=1", *builds, *(str(target.path) for target in trial.targets)]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout.splitlines()
    verdicts = {row["file"]: row["file_verdict"] for row in map(json.loads, lines)}
    return [verdicts.get(str(target.path), "undetermined") for target in trial.targets]


def print_row(title: str, outcomes: Counter[tuple[str, str]]) -> None:
    """Outcomes are pairs of the truth and the verdict. A file in which nothing is found passes every gate."""
    truths = Counter(truth for truth, _ in outcomes.elements())
    decided = outcomes.total() - sum(outcomes[side, "undetermined"] for side in SIDES)
    passes = f"{outcomes['vulnerable', 'fixed'] + outcomes['vulnerable', 'absent']} of {truths['vulnerable']}"
    alarms = f"{outcomes['fixed', 'vulnerable']} of {truths['fixed']}"
    print(f"{title:44}{outcomes.total():6}{decided / outcomes.total():9.1%}{passes:>16}{alarms:>16}")


def measure(ebm: Path, trials: list[Trial], jobs: int, shows_each: bool) -> None:
    with ThreadPoolExecutor(jobs) as pool:
        results = [
            (trial, target, verdict)
            for trial, verdicts in zip(trials, pool.map(lambda trial: scan(ebm, trial), trials), strict=True)
            for target, verdict in zip(trial.targets, verdicts, strict=True)
        ]
    for trial, target, verdict in results if shows_each else []:
        if verdict != target.truth:
            print(f"{trial.name}: {target.path.name} is called {verdict}")
    print(f"{'':44} files  decided    false passes    false alarms")
    for left_out in sorted({trial.left_out for trial in trials}):
        some = [(trial, target, verdict) for trial, target, verdict in results if trial.left_out == left_out]
        real = [row for row in some if row[1].group in (SAME_RELEASE, OTHER_RELEASE)]
        title = f"{len({trial.name for trial, _, _ in real})} updates, {'left out' if left_out else 'fitted'}"
        print_row(title, Counter((target.truth, verdict) for _, target, verdict in real))
        for group in dict.fromkeys([SAME_RELEASE, OTHER_RELEASE, *(target.group for _, target, _ in some)]):
            print_row(f"  {group}", Counter((t.truth, verdict) for _, t, verdict in some if t.group == group))


def study(tool: Path, trial: Trial, reuses: bool) -> scan_fit.Lesson:
    """The two builds are among the targets here, and stand for any that the same compiler made."""
    paths = [*trial.builds, *(target.path for target in trial.targets)]
    truths = [*SIDES, *(target.truth for target in trial.targets)]
    kept = updates.FOLDER / "witnesses" / trial.name
    if not reuses or not kept.exists():
        kept.parent.mkdir(exist_ok=True)
        kept.write_bytes(subprocess.run([tool, *trial.builds, *paths], stdout=subprocess.PIPE, check=False).stdout)
    rows = kept.read_bytes()
    return scan_fit.Lesson(trial.package, [1 if truth == "fixed" else -1 for truth in truths], rows, trial.share)


def load_trials() -> list[Trial]:
    if not updates.FETCHED.exists():
        updates.main()
    builder = fixes.Builder()
    trials = [trial for update in updates.load_updates() for trial in trials_of(update) if trial.targets]
    return trials + [trial for fix in fixes.load_fixes() for trial in built_trial(builder, fix)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build", help="the folder that ebm was built in")
    parser.add_argument("--fit", action="store_true", help="write src/jobs/scan/fitted.inc")
    parser.add_argument("--reuse", action="store_true", help="fit to the witnesses that the last --fit found")
    parser.add_argument("--only", choices=["fitted", "left-out"], help="measure on these packages alone")
    parser.add_argument("--each", action="store_true", help="list the files that are undetermined or wrong")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    only = "fitted" if options.fit else options.only
    trials = [trial for trial in load_trials() if only in (None, "left-out" if trial.left_out else "fitted")]
    if not options.fit:
        return measure(options.build / "ebm", trials, options.jobs, options.each)
    tool = options.build / "ebm-bench-witnesses"
    subprocess.run(["cmake", "--build", options.build, "--target", tool.name], check=True)
    with ThreadPoolExecutor(options.jobs) as pool:
        lessons = list(pool.map(lambda trial: study(tool, trial, options.reuse), trials))
    (ROOT / "src/jobs/scan/fitted.inc").write_text(scan_fit.fit(lessons, subprocess.check_output([tool], text=True)))


if __name__ == "__main__":
    main()
