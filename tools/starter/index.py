"""Keeps the ordinary index that the starter is packed from in step with the list."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from corpus.system import run, scratch_beside
from starter.catalog import Package
from starter.fetch import Build


@dataclass(frozen=True)
class Entry:
    library: str
    version: str | None
    file: str
    functions: int


class Index:
    """Files are added by their paths within `kept`, so each path starts with its package's key."""

    def __init__(self, ebm: Path, path: Path, kept: Path, jobs: int) -> None:
        self.ebm = ebm
        self.path = path
        self.kept = kept
        self.jobs = jobs
        self.earlier: dict[str, list[Entry]] = defaultdict(list)
        for entry in self.entries():
            self.earlier[entry.file.partition("/")[0]].append(entry)

    def entries(self) -> list[Entry]:
        lines = run([self.ebm, "db", "list", self.path, "--json"]).splitlines() if self.path.exists() else []
        return [Entry(row["library"], row["version"], row["file"], row["functions"]) for row in map(json.loads, lines)]

    def remove(self, entry: Entry) -> None:
        version = ["--version", entry.version] if entry.version else ["--no-version"]
        run([self.ebm, "db", "remove", self.path, entry.library, *version, "--file", entry.file])

    def keep_only(self, packages: list[Package]) -> None:
        for key in self.earlier.keys() - {package.key for package in packages}:
            for entry in self.earlier.pop(key):
                self.remove(entry)

    def add(self, package: Package, build: Build) -> None:
        """It replaces any other build of the package."""
        for entry in self.earlier.pop(package.key, []):
            if entry.file not in build.files or entry.version != build.version:
                self.remove(entry)
        options = ["--library", package.library, "--version", build.version, "--threads", str(self.jobs)]
        options += [f"--{label}={text}" for label, text in (("cpe", package.cpe), ("purl", build.purl)) if text]
        # A debug file goes with one file at a time.
        typed = [file for file in build.files if build.declarations and not file.endswith(".o")]
        for file in typed:
            run([self.ebm, "index", self.path, file, f"--debug-file={build.declarations}", *options], self.kept)
        if others := [file for file in build.files if file not in typed]:
            run([self.ebm, "index", self.path, *others, *options], self.kept)

    def pack(self, output: Path) -> None:
        with scratch_beside(output) as scratch:
            run([self.ebm, "db", "pack", self.path, scratch / output.name])
            (scratch / output.name).replace(output)
