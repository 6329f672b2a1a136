"""Measures `ebm match` on projects that were neither trained nor fitted on, in builds that different people made.

They are the `test` families of tools/corpus/families.toml. A family's first build is the reference for its others,
which are stripped. The first run fetches them into the corpus's folder. It needs elfutils.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from compare import ROOT
from scale import rows

from corpus.catalog import load_catalog
from corpus.cli import CORPUS_FOLDER, build_corpus
from corpus.families import Build
from corpus.layout import Layout
from corpus.names import read_functions, source_names, true_names
from corpus.system import run

LEAST_SIZE = 32
BANDS = (0.3, 0.5, 0.65, 0.8, 0.9, 0.99)


class Verdict(NamedTuple):
    confidence: float
    is_right: bool
    is_wanted: bool


def judge(ebm: str, reference: Path, target: Path) -> tuple[list[Verdict], int]:
    """Each name down to the lowest band, and how many functions both builds have of at least LEAST_SIZE bytes."""
    known, functions = true_names(read_functions(reference)), read_functions(target)
    findable, own = set().union(*known.values()), true_names(functions)
    # A piece that the compiler split off has no name of its own. The lowest bit selects Thumb.
    truth = {each.address & ~1: own[each.symbols[0]] for each in functions if ".cold" not in each.symbols[0]}
    with TemporaryDirectory() as folder:
        stripper = ["eu-strip"] if target.read_bytes().startswith(b"\x7fELF") else ["llvm-strip", "--strip-all"]
        run([*stripper, target, "-o", stripped := Path(folder, "target")])
        named = rows(ebm, "match", reference, stripped, "--min-confidence", str(BANDS[0]))
    sizes = {int(row["address"], 16) & ~1: row["size"] for row in rows(ebm, "functions", target)}
    wanted = {place for place, names in truth.items() if names & findable and sizes.get(place, 0) >= LEAST_SIZE}
    plain, verdicts = source_names(row["name"] for row in named), []
    for row in named:
        if (place := int(row["address"], 16) & ~1) in truth:
            given = known.get(row["name"], {plain[row["name"]]})
            verdicts.append(Verdict(row["confidence"], bool(given & truth[place]), place in wanted))
    return verdicts, len(wanted)


def kind_of(build: Build) -> str:
    if build.family.startswith("rust-"):
        return "Rust"
    if build.family in ("jsoncpp", "graphite2", "muparser", "contourpy"):
        return "C++"
    if build.kind == "compiled":
        return "C, with LTO or for Cortex-M"
    return "C, for Linux" if build.system == "linux" else "C, for macOS"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ebm", default=str(ROOT / "build/ebm"))
    parser.add_argument("--min-confidence", type=float, default=0.8)
    arguments = parser.parse_args()
    layout = Layout(Path(CORPUS_FOLDER).expanduser())
    families = defaultdict(list)
    for build in load_catalog().builds:
        if build.use == "test":
            families[build.family].append(build)
    if not all(layout.build(build).exists() for builds in families.values() for build in builds):
        build_corpus(layout, 2, list(families), None, None)
    shares: dict[str, list[tuple[float, float]]] = defaultdict(list)
    every: list[Verdict] = []
    print(f"{'TARGET':<72}{'GIVEN':>7}{'WRONG':>7}{'WANTED':>8}{'RECALL':>8}")
    for family, (reference, *targets) in families.items():
        for target in targets:
            verdicts, wanted = judge(arguments.ebm, layout.build(reference), layout.build(target))
            every += verdicts
            given = [each for each in verdicts if each.confidence >= arguments.min_confidence]
            wrong = sum(not each.is_right for each in given)
            recall = sum(each.is_right and each.is_wanted for each in given) / wanted
            print(f"{f'{family} {target.setting}':<72}{len(given):7}{wrong:7}{wanted:8}{recall:8.3f}", flush=True)
            shares[kind_of(target)].append((1 - wrong / max(len(given), 1), recall))
    shares["all"] = [pair for pairs in shares.values() for pair in pairs]
    for kind, pairs in shares.items():
        precision, recall = (mean(column) for column in zip(*pairs, strict=True))
        print(f"{kind}: {len(pairs)} pairs, precision {precision:.3f}, recall {recall:.3f}")
    for low, high in zip(BANDS, (*BANDS[1:], 1.01), strict=True):
        band = [each for each in every if low <= each.confidence < high]
        confidence, right = mean(each.confidence for each in band), mean(each.is_right for each in band)
        print(f"{len(band):6} names of mean confidence {confidence:.3f}: {right:.3f} are right")


if __name__ == "__main__":
    main()
