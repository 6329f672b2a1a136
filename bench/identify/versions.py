"""Which version is given, with the right one in the index and without it."""

from collections import Counter

from identify.files import CASES, Files
from identify.presence import Row, Runner

ARCHITECTURES = ("amd64", "armhf", "mipsel")


def outcome(row: Row | None, right: str) -> str:
    if row is None:
        return "library not found"
    if row["version"] is not None:
        return "right version" if row["version"] == right else "wrong version"
    if row["version_fit"] == "poor":
        return "none fits"
    is_among = any(score["best"] and score["version"] == right for score in row["versions"])
    return "ambiguous, the right one among them" if is_among else "ambiguous"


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
