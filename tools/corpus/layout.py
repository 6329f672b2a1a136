"""Where everything lies in the output folder."""

from dataclasses import dataclass
from pathlib import Path

from corpus.families import Build
from corpus.settings import NATIVE


@dataclass(frozen=True)
class Layout:
    root: Path

    @property
    def apt(self) -> Path:
        return self.root / "apt"

    @property
    def manifest(self) -> Path:
        return self.root / "manifest.tsv"

    @property
    def program_manifest(self) -> Path:
        return self.root / "programs" / "manifest.tsv"

    @property
    def families(self) -> Path:
        return self.root / "families"

    @property
    def sentences(self) -> Path:
        return self.root / "corpus.tsv"

    def reserved(self, package: str) -> Path:
        return self.root / "reserved" / package

    def source(self, project: str) -> Path:
        return self.root / "sources" / project

    def selection(self, project: str) -> Path:
        return self.root / "selections" / f"{project}.txt"

    def archive(self, project: str, setting: str) -> Path:
        return self.root / "archives" / project / f"{setting}.a"

    def first_archive(self, project: str) -> Path:
        return self.archive(project, NATIVE[0].name)

    def build(self, build: Build) -> Path:
        return self.families / build.use / build.family / f"{build.setting}{build.suffix}"

    def skipped(self, project: str, step: str) -> Path:
        return self.root / "skipped" / project / f"{step}.txt"

    def units(self, library: str, cpu: str) -> Path:
        return self.source(library) / f"build-{cpu}" / "units.json"

    def objects(self, library: str, setting: str) -> Path:
        return self.root / "objects" / library / setting

    def share(self, library: str) -> Path:
        return self.root / "objects" / library / "percent.txt"

    def program(self, name: str) -> Path:
        return self.root / "programs" / f"{name}.elf"
