"""Writes the trainer's file, less the functions that also occur in a reserved package or an earlier project."""

import json
from collections import Counter
from collections.abc import Container, Iterable, Iterator
from functools import partial
from pathlib import Path

from corpus.debian import Apt
from corpus.duplicates import Sentences
from corpus.layout import Layout
from corpus.reserved import is_compared
from corpus.runner import Step
from corpus.system import attempt, run, scratch_beside

# Every project has a build like those of the reserved packages.
COMPARED = {"x86_64-debian-O2", "x86_64-gcc-O2", "x86_64-gcc-O3"}
RESERVED = "a reserved package"


def fetch_reserved(layout: Layout, apt: Apt, package: str) -> str:
    output = layout.reserved(package)
    with scratch_beside(output) as scratch:
        run(["dpkg-deb", "-x", apt.download_binary(package, "amd64", scratch), scratch / "tree"])
        (scratch / "tree").replace(output)
    return "unpacked"


def reserved_steps(layout: Layout, apt: Apt) -> Iterator[Step]:
    for package, source in apt.binary_packages("amd64"):
        if is_compared(source) and not package.endswith(("-dbg", "-doc")):
            yield Step(layout.reserved(package), partial(fetch_reserved, layout, apt, package))


def list_functions(ebm: Path, path: Path) -> Iterator[dict[str, str]]:
    return map(json.loads, attempt([ebm, "functions", path, "--json", "--sentences"]).stdout.splitlines())


def barred_sentences(layout: Layout, ebm: Path) -> set[str]:
    """Those of the reserved functions in the builds of families."""
    barred = set()
    for listing in layout.families.glob("*/*/*.reserved"):
        names = {name.lstrip("_") for name in listing.read_text().split()}
        for path in filter(Path.exists, map(listing.with_suffix, (".bin", ".a", ".lib"))):
            barred |= {row["sentence"] for row in list_functions(ebm, path) if (row["name"] or "").lstrip("_") in names}
    return barred


def reserved_sentences(layout: Layout, ebm: Path) -> Iterator[str]:
    for path in sorted(layout.reserved("any").parent.rglob("*")):
        if path.is_file() and not path.is_symlink() and path.read_bytes().startswith((b"\x7fELF", b"!<arch>")):
            yield from (row["sentence"] for row in list_functions(ebm, path))


def read_rows(path: Path) -> Iterator[list[str]]:
    with path.open() as lines:
        next(lines)
        yield from (line.split("\t") for line in lines)


def find_copies(path: Path, reserved: Iterable[str]) -> dict[tuple[str, str], str]:
    """Where else each copied function is, by project and key. Look-alikes within a project are not copies."""
    known = Sentences()
    for sentence in reserved:
        known.claim(RESERVED, sentence)
    copies = {}
    for wanted in ("validation", "train"):
        for split, project, setting, key, _, sentence in read_rows(path):
            if split == wanted and setting in COMPARED and (other := known.claim(project, sentence)):
                copies[project, key] = other
    return copies


def drop_copies(output: Path, source: Path, reserved: Iterable[str], barred: Container[str] = ()) -> str:
    copies = find_copies(source, reserved)
    kept: Counter[str] = Counter()
    with source.open() as lines, output.open("w") as clean:
        clean.write(next(lines))
        for line in lines:
            _, project, _, key, _, sentence = line.split("\t")
            if (project, key) not in copies and sentence.rstrip("\n") not in barred:
                clean.write(line)
                kept[project] += 1
    in_reserved = sum(other == RESERVED for other in copies.values())
    return (
        f"{kept.total()} builds from {len(kept)} projects; dropped {in_reserved} functions that are in {RESERVED} "
        f"and {len(copies) - in_reserved} that are in another project"
    )


def write_sentences(layout: Layout, ebm: Path) -> str:
    with scratch_beside(layout.sentences) as scratch:
        run([ebm, "corpus", layout.manifest, "-o", scratch / "all.tsv"])
        outcome = drop_copies(
            scratch / "clean.tsv", scratch / "all.tsv", reserved_sentences(layout, ebm), barred_sentences(layout, ebm)
        )
        (scratch / "clean.tsv").replace(layout.sentences)
    return outcome
