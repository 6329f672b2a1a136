"""Which version is given, with the right one in the index and without it."""

from collections import Counter

from identify.files import CASES, Files
from identify.presence import Row, Runner

ARCHITECTURES = ("amd64", "armhf", "mipsel")


def parts(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def outcome(row: Row | None, right: str) -> str:
    if row is None:
        return "library not found"
    if row["version"] is not None:
        return "right version" if row["version"] == right else "wrong version"
    after, before = row["version_after"], row["version_before"]
    if not (after or before):
        return "no version"
    is_inside = (not after or parts(after) < parts(right)) and (not before or parts(right) < parts(before))
    return "right range" if is_inside else "wrong range"


def measure(files: Files, runner: Runner) -> dict[str, Counter[str]]:
    outcomes: dict[str, Counter[str]] = {}
    for library, (_, _, versions) in CASES["versions"].items():
        right = versions[0]
        targets = {files.whole_library(name, library): "Debian's build" for name in ARCHITECTURES}
        targets[files.conda(library, right)] = "conda-forge's build"
        for title, indexed in (("indexed", versions), ("withheld", versions[1:])):
            entries = [(files.conda(library, version), library, version) for version in sorted(indexed)]
            rows = runner.identify(runner.index(f"{library}-{title}", entries), "builds", list(targets))
            for path, build in targets.items():
                counts = outcomes.setdefault(f"{build}, its version {title}", Counter())
                counts[outcome(rows.get((path, library)), right)] += 1
    return outcomes


def report(outcomes: dict[str, Counter[str]]) -> None:
    for title, counts in sorted(outcomes.items()):
        print(f"  {title}: " + "; ".join(f"{name} {count}" for name, count in counts.most_common()))
