"""Reads the list of families. A family is one project, in builds that different people made."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from corpus.debian import CPUS, RELEASE
from corpus.reserved import refuse_reserved
from corpus.system import CorpusError

# The split of each section's families.
SPLITS = {"train": "train", "fit": "validation", "test": "test"}
SPELLINGS = {
    "debian": r"(?P<name>[a-z0-9+.-]+)(:(?P<platform>\w+))?(/(?P<version>[a-z]+))?",
    "conda": r"(?P<name>[\w.-]+)=(?P<version>[\w.]+)(/(?P<platform>[\w-]+))?",
    "pypi": r"(?P<name>[\w.-]+)==(?P<version>[\w.]+)(/(?P<platform>\w+))?",
    "compiled": r"(?P<name>\w+-\w+-O\w)(-(?P<version>lto|cortexm))?",
}
DEFAULTS = {
    "debian": {"platform": "amd64", "version": RELEASE},
    "conda": {"platform": "linux-64"},
    "pypi": {"platform": "manylinux2014_x86_64"},
    "compiled": {"platform": "", "version": "pruned"},
}
LINKED = " linked"


@dataclass(frozen=True)
class Build:
    family: str
    use: str
    kind: str
    name: str
    version: str
    platform: str
    is_linked: bool
    stem: str
    files: tuple[str, ...]

    @property
    def cpu(self) -> str:
        if self.kind == "compiled":
            return self.name.partition("-")[0]
        return CPUS.get(self.platform) or ("arm64" if self.platform.endswith(("arm64", "aarch64")) else "x86_64")

    @property
    def system(self) -> str:
        return next((name for name in ("osx", "win") if name in self.platform), "linux")

    @property
    def setting(self) -> str:
        """Its level is the usual one rather than a known fact, unless we compile it."""
        if self.kind == "compiled":
            return f"{self.name}-{self.version}"
        builder = f"{self.kind}.{self.system}.{self.name.replace('-', '_')}.{self.version}"
        return f"{self.cpu}-{builder}-O2" + "-linked" * self.is_linked

    @property
    def suffix(self) -> str:
        is_archive = self.kind == "debian" or self.system == "win" or bool(self.files)
        return ".bin" if self.is_linked or not is_archive else ".lib" if self.system == "win" else ".a"


def read_family(use: str, family: str, entry: dict[str, Any]) -> Iterator[Build]:
    refuse_reserved(family)
    if unknown := entry.keys() - {*SPELLINGS, "stem", "files"}:
        raise CorpusError(f"the family {family} has the unknown key {min(unknown)}")
    for kind, pattern in SPELLINGS.items():
        for spelling in entry.get(kind, []):
            if not (match := re.fullmatch(pattern, spelling.removesuffix(LINKED))):
                raise CorpusError(f"the family {family} misspells {spelling}")
            parts = DEFAULTS[kind] | {part: text for part, text in match.groupdict().items() if text}
            stem = entry.get("stem", family.removeprefix("lib"))
            files = tuple(entry.get("files", ()))
            yield Build(family, use, kind, is_linked=spelling.endswith(LINKED), stem=stem, files=files, **parts)


def load_builds(path: Path) -> list[Build]:
    """In the list's order. A family's first build is its reference in the benchmark."""
    sections = tomllib.loads(path.read_text())
    if unknown := sections.keys() - SPLITS.keys():
        raise CorpusError(f"{path}: the section {min(unknown)} is none of {', '.join(SPLITS)}")
    return [
        build
        for use, families in sections.items()
        for family, entry in families.items()
        for build in read_family(use, family, entry)
    ]
