"""Measures how soon `ebm diff` leads to the patch, on the updates that bench/updates.py has fetched.

The truth comes from Debian's sources: the functions whose text the new patches change. In the stripped file, one is
found by its exported name, by `ebm match` with the update's own static libraries, or by a string that no other function
of the source has. One that is found in no such way may have been inlined, so its callers stand for it if they changed.
An update is scored if any is found.
"""

import argparse
import json
import re
import subprocess
import sys
import tarfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from updates import CPUS, FOLDER, ROOT, Build, Update, load_updates

from corpus.debian import Apt, Repository, find_mirror
from corpus.system import CorpusError, run, scratch_beside

FIRST = 3
SOURCE_SUFFIXES = (".c", ".cc", ".cpp", ".xs")
# A function's name, and the strings that only it has.
Marks = dict[str, list[str]]


def functions_of(path: Path) -> dict[str, str]:
    """The bodies that end with a brace in the first column, less comments."""
    text = path.read_text("latin1") if path.exists() else ""
    text = re.sub(r'("(?:\\.|[^"\\\n])*")|/\*.*?\*/|//[^\n]*|^#[^\n]*', r"\1", text, flags=re.DOTALL | re.MULTILINE)
    head = re.compile(r"^(?:\w[^\n(;]*?)??(\w+)\s*\([^{};]*\)(?:[^{}]*;)??\s*\{", re.MULTILINE)
    found = ((head.search(piece), piece) for piece in text.split("\n}"))
    return {match[1]: piece[match.end() :] for match, piece in found if match}


def source_of(build: Build) -> str:
    return build.path.parent.name.partition("-")[2].replace("_", ".")


@cache
def development_packages(release: str, source: str, version: str) -> list[str]:
    pattern = rf"^Package: (\S+-dev)\nSource: {re.escape(source)}\nVersion: ({re.escape(version)})$"
    listings = (FOLDER / "apt" / release).glob("lists/*_binary-amd64_Packages")
    return ["=".join(found) for each in listings for found in re.findall(pattern, each.read_text(), re.MULTILINE)]


def download(build: Build, folder: Path) -> Path:
    source = source_of(build)
    security = Repository(f"{build.release}-security", find_mirror("bookworm-security"), kinds=("deb-src",))
    folder.mkdir()
    for repository in (Repository(build.release, kinds=("deb-src",)), security):
        apt = Apt(FOLDER / "sources" / repository.release, ["amd64"], repository)
        try:
            return apt.download_source(f"{source}={build.version}", folder)
        except CorpusError:
            continue
    raise CorpusError(f"the mirror lacks the source of {source} {build.version}")


def patched_functions(tree: Path, old: Path) -> Iterator[str]:
    """quilt keeps each file as it was before each patch."""
    had = set()
    for packed in old.glob("*.debian.tar.*"):
        with tarfile.open(packed) as archive:
            had = set(archive.getnames())
    before: dict[Path, Path] = {}
    applied = tree / ".pc/applied-patches"
    for patch in applied.read_text().split() if had and applied.exists() else []:
        for kept in (tree / ".pc" / patch).rglob("*") if f"debian/patches/{patch}" not in had else []:
            if kept.suffix in SOURCE_SUFFIXES:
                before.setdefault(tree / kept.relative_to(tree / ".pc" / patch), kept)
    for path, kept in before.items():
        was = functions_of(kept)
        yield from (name for name, body in functions_of(path).items() if body.split() != was.get(name, "").split())


def read_sources(update: Update, scratch: Path) -> tuple[Marks, dict[str, Marks]]:
    """The patched functions, and the callers of each."""
    old = download(update.builds[0], scratch / "old").parent
    tree = scratch / "tree"
    run(["dpkg-source", "--no-check", "-x", download(update.builds[1], scratch / "new"), tree])
    bodies: dict[str, str] = {}
    for path in tree.rglob("*"):
        if path.suffix in SOURCE_SUFFIXES and path.is_file() and ".pc" not in path.relative_to(tree).parts:
            for name, body in functions_of(path).items():
                bodies[name] = bodies.get(name, "") + body
    strings = {
        name: {each.replace("\\n", "\n") for each in re.findall(r'"((?:\\.|[^"\\\n])*)"', body)} | {name}
        for name, body in bodies.items()
    }
    uses = Counter(each for some in strings.values() for each in some)
    marks = {name: sorted(each for each in some if uses[each] == 1 and len(each) > 7) for name, some in strings.items()}
    patched = {name: marks.get(name, []) for name in patched_functions(tree, old)}
    callers = {
        name: {
            caller: marks[caller] for caller, body in bodies.items() if name in body and re.search(rf"\b{name}\b", body)
        }
        for name in patched
    }
    return patched, callers


def truth_of(update: Update) -> tuple[Marks, dict[str, Marks]]:
    """Without the sources, there are only the names in the list."""
    path = FOLDER / "truth" / f"{update.name}.json"
    if not path.exists():
        try:
            with scratch_beside(path) as scratch:
                found = read_sources(update, scratch)
        except CorpusError as error:
            print(f"{update.name}: {error}", file=sys.stderr)
            found = {}, {}
        path.write_text(json.dumps(found))
    patched, callers = json.loads(path.read_text())
    return patched or {name.rpartition(":")[2]: [] for name in update.functions}, callers


def rows(ebm: Path, *words: str | Path) -> list[dict[str, Any]]:
    done = subprocess.run([ebm, *words, "--json"], capture_output=True, check=True, text=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def archive_names(ebm: Path, fixed: Build) -> dict[str, str]:
    """By address. The static libraries are in the `-dev` packages of the same source."""
    security = Repository(f"{fixed.release}-security", find_mirror("bookworm-security"), kinds=("deb",))
    names: dict[str, str] = {}
    for repository in (Repository(fixed.release, kinds=("deb",)), security):
        apt = Apt(FOLDER / "apt" / repository.release, CPUS[fixed.release], repository)
        for package in development_packages(repository.release, source_of(fixed), fixed.version):
            with scratch_beside(fixed.path) as scratch, suppress(CorpusError):
                run(["dpkg-deb", "-x", apt.download_binary(package, fixed.cpu, scratch), scratch / "tree"])
                for archive in scratch.rglob(fixed.pattern.partition(".so")[0] + ".a"):
                    names |= {row["address"]: row["name"] for row in rows(ebm, "match", archive, fixed.path)}
    return names


def locate(ebm: Path, update: Update, build: Build) -> tuple[list[str], list[str]]:
    """The addresses of the patched functions that can be found, and those of the callers of the others."""
    fixed = build.path
    path = FOLDER / "truth" / f"{update.name}-{fixed.name}.json"
    if not path.exists():
        patched, callers = truth_of(update)
        listed = rows(ebm, "functions", fixed) if patched else []
        matched = archive_names(ebm, build) if patched and ".so." in build.pattern else {}

        def find(name: str, strings: list[str]) -> list[str]:
            named = [
                row["address"]
                for row in listed
                if name in (row["name"], matched.get(row["address"], "").partition(".")[0])
            ]
            return named or [row["address"] for row in listed if not set(strings).isdisjoint(row["strings"])]

        found = {name: find(name, strings) for name, strings in patched.items()}
        hosts = [find(*each) for name in patched if not found[name] for each in callers.get(name, {}).items()]
        path.write_text(json.dumps([[each for some in group for each in some] for group in (found.values(), hosts)]))
    own, others = json.loads(path.read_text())
    return own, others


def score(ebm: Path, update: Update, old: Build, new: Build) -> Counter[str]:
    own, hosts = locate(ebm, update, new)
    if not own and not hosts:
        return Counter()
    changes = rows(ebm, "diff", "--brief", old.path, new.path)
    shown = [row["new_address"] for row in changes if not row.get("folded")]
    places = [place for place, address in enumerate(shown, 1) if address in own + hosts]
    if not own and not places:
        return Counter()
    hidden = [row["new_address"] for row in changes if row.get("folded") and row["new_address"] in own]
    folded = len(changes) - len(shown)
    print(f"{update.name} {new.cpu}: {places[0] if places else 'none'} of {len(shown)}, {folded} folded", *hidden)
    is_first = bool(places) and places[0] <= FIRST
    return Counter(pairs=1, first=is_first, changes=len(changes), folded=folded, hidden=len(hidden))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ebm", type=Path, default=ROOT / "build/ebm")
    parser.add_argument("--fitted", action="store_true", help="score the updates that are not left out")
    parser.add_argument("--cpus", nargs="+", help="Debian's architectures; by default, all")
    options = parser.parse_args()
    total: Counter[str] = Counter()
    for update in (each for each in load_updates() if each.left_out != options.fitted):
        own = [build for build in update.builds if build.release == update.builds[0].release]
        counts: Counter[str] = Counter()
        for old, new in zip(own[::2], own[1::2], strict=True):
            if old.path.exists() and new.path.exists() and new.cpu in (options.cpus or [new.cpu]):
                counts += score(options.ebm, update, old, new)
        total += counts + Counter(updates=bool(counts), always=bool(counts) and counts["first"] == counts["pairs"])
    print(
        f"A patched function is in the first {FIRST} for {total['first']} of {total['pairs']} pairs of files, "
        f"and on every CPU for {total['always']} of {total['updates']} updates. "
        f"{total['folded']} of {total['changes']} changes are folded, {total['hidden']} of them in patched functions."
    )


if __name__ == "__main__":
    main()
