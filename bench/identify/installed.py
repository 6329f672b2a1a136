"""The starter against this machine's own Debian files: what is listed, and with which version."""

import json
import os
import random
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from corpus.system import run
from identify.presence import share
from starter.catalog import upstream_version

LEAST_BYTES, SMALL_BYTES, MOST_BYTES = 20_000, 300_000, 1_000_000


@dataclass(frozen=True)
class Installed:
    path: Path
    source: str
    version: str

    @property
    def is_small_library(self) -> bool:
        return ".so" in self.path.name and self.path.stat().st_size < SMALL_BYTES


def is_wanted(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not LEAST_BYTES < path.stat().st_size < MOST_BYTES:
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def installed_files() -> list[Installed]:
    """The programs, and the shared libraries of the machine's own CPU."""
    files = []
    listing = run(["dpkg-query", "--show", "--showformat=${source:Package} ${source:Version}\n${db-fsys:Files}"])
    for source, version, paths in re.findall(r"^(\S+) (\S+)\n((?: .*\n)*)", listing, re.MULTILINE):
        chosen = re.findall(
            rf"^ ((?:/usr)?/(?:s?bin/[^/\n]+|lib/{os.uname().machine}-[^/]+/[^/\n]+\.so[.\d]*))$", paths, re.M
        )
        files += [Installed(path, source, upstream_version(version)) for path in map(Path, chosen) if is_wanted(path)]
    return sorted(files, key=lambda file: file.path)


def sample(files: list[Installed], most_a_source: int) -> list[Installed]:
    """Some sources, such as binutils, have hundreds of like files."""
    taken: dict[str, list[Installed]] = defaultdict(list)
    for file in random.Random(0).sample(files, len(files)):
        taken[re.sub(r"-(cross|mipsen|mingw).*", "", file.source)].append(file)
    return [file for group in taken.values() for file in group[:most_a_source]]


def report_answers(ebm: Path, starter: Path, files: list[Installed]) -> None:
    """A library in a file of another source is a false report, or else a copy that the file really holds."""
    sources = defaultdict(set)
    for entry in map(json.loads, run([ebm, "db", "list", starter, "--json"]).splitlines()):
        sources[entry["library"]].add(unquote(re.sub(r".*/|@.*", "", entry.get("purl", entry["library"]))))
    by_path = {str(file.path): file for file in files}
    versions: Counter[str] = Counter()
    strangers = []
    for row in map(json.loads, run([ebm, "identify", starter, *by_path, "--json"]).splitlines()):
        file = by_path[row["file"]]
        if file.source in sources[row["library"]] or file.source.rstrip("0123456789") == row["library"]:
            is_right = row["version"] and f"{file.version}-".startswith(row["version"] + "-")
            versions["right" if is_right else "wrong" if row["version"] else "none"] += 1
            if row["version"] and not is_right:
                print(f"    {row['library']} {row['version']} in {file.path}, which is {file.version}")
        elif row["library"]:
            strangers.append(row)
    print(f"  listed in a file of its own source: {versions.total()}; versions: {dict(versions.most_common())}")
    print(f"  files that list another source's library: {share(len({row['file'] for row in strangers}), len(files))}")
    for row in strangers:
        print(f"    {row['library']} {row['version'] or '-'} in {row['file']}: {row['functions']} functions")


def report(ebm: Path, starter: Path) -> None:
    files = installed_files()
    print("Small libraries of this machine, on which the rules were chosen")
    report_answers(ebm, starter, [file for file in files if file.is_small_library])
    print("Its programs and larger libraries")
    report_answers(ebm, starter, sample([file for file in files if not file.is_small_library], 3))
