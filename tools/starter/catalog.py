"""Reads the list of what the starter holds."""

import re
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from corpus.debian import RELEASE
from corpus.system import CorpusError, stable_hash

DEBIAN_NAME = r"(?P<name>[a-z0-9][a-z0-9+.-]+)"
RELEASE_SUFFIX = r"(/(?P<release>[a-z]+))?"
# The kinds of package, and how each is spelt.
SPELLINGS = {
    "debian": DEBIAN_NAME + r"(:(?P<architecture>[a-z0-9]+))?" + RELEASE_SUFFIX,
    "source": DEBIAN_NAME + RELEASE_SUFFIX,
    "conda": r"(?P<name>\w[\w.-]*)=(?P<version>\d[\w.]*)",
}
LISTS = {*SPELLINGS, "files", "targets"}
LABELS = ("cpe", "purl")
DISTROS = {"bullseye": "debian-11", "bookworm": "debian-12", "trixie": "debian-13"}


@dataclass(frozen=True)
class Package:
    """One build of one library. A source package is compiled by its recipe, a shell script, for one GNU target."""

    library: str
    kind: str
    spelling: str
    files: tuple[str, ...]
    name: str
    architecture: str = "amd64"
    release: str = RELEASE
    version: str = ""
    recipe: str = ""
    target: str = ""
    cpe: str = ""
    purl: str = ""

    def __str__(self) -> str:
        return f"{self.spelling} for {self.target}" if self.target else self.spelling

    @property
    def key(self) -> str:
        """Its folder in the cache. It changes with whatever decides the folder's contents."""
        labels = [*filter(None, (self.cpe, self.purl)), *["with declarations and a purl"] * (self.kind == "debian")]
        digest = stable_hash(self.library, self.kind, str(self), self.recipe, *self.files, *labels)
        return re.sub(r"[:/= ]", "_", str(self)) + f"-{digest >> 40:06x}"


def read_entry(library: str, entry: dict[str, Any], folder: Path) -> Iterator[Package]:
    for field, value in entry.items():
        if field not in {*LISTS, *LABELS, "recipe"}:
            raise ValueError(f"{library} has the unknown field {field}")
        if field in LISTS and not (isinstance(value, list) and all(isinstance(word, str) for word in value)):
            raise ValueError(f"{library} needs a list of strings as {field}")
    if not entry.get("files") or not any(entry.get(kind) for kind in SPELLINGS):
        raise ValueError(f"{library} needs files, and one of {', '.join(SPELLINGS)}")
    if not bool(entry.get("source")) == bool(entry.get("recipe")) == bool(entry.get("targets")):
        raise ValueError(f"{library} needs source, recipe and targets together")
    for kind, pattern in SPELLINGS.items():
        for spelling in entry.get(kind, []):
            if not (match := re.fullmatch(pattern, spelling)):
                raise ValueError(f"{library} misspells the {kind} package {spelling}")
            parts = {part: text for part, text in match.groupdict().items() if text}
            parts |= {label: str(entry[label]) for label in LABELS if label in entry}
            if kind == "source":
                parts["recipe"] = (folder / str(entry["recipe"])).read_text()
            for target in entry["targets"] if kind == "source" else [""]:
                yield Package(library, kind, spelling, tuple(entry["files"]), target=target, **parts)


def read_sections(sections: dict[str, Any], folder: Path) -> Iterator[Package]:
    for title, libraries in sections.items():
        if not isinstance(libraries, dict):
            raise ValueError(f"{title} is not a section")
        for library, entries in libraries.items():
            for entry in entries if isinstance(entries, list) else [entries]:
                if not isinstance(entry, dict):
                    raise ValueError(f"{title}.{library} is neither a table nor a list of tables")
                yield from read_entry(library, entry, folder)


def load_packages(path: Path) -> list[Package]:
    """In the list's order, each one once."""
    try:
        return list(dict.fromkeys(read_sections(tomllib.loads(path.read_text("utf-8-sig")), path.parent)))
    except ValueError as error:
        raise CorpusError(f"{path}: {error}") from error


def debian_purl(control: str, release: str) -> str:
    """The purl of a binary package's source, which is what advisories go by.

    There is none for a package that was built from another's source.
    """
    fields = dict(re.findall(r"^(Package|Source|Version|Built-Using): (.*)", control, re.MULTILINE))
    name, _, stated = fields.get("Source", fields["Package"]).rstrip(")").partition(" (")
    if "Built-Using" in fields or re.search("-cross|mingw", fields["Package"]):
        return ""
    version = quote(stated or fields["Version"], ":")
    return f"pkg:deb/debian/{quote(name)}@{version}?arch=source&distro={DISTROS.get(release, release)}"


def upstream_version(version: str) -> str:
    """Debian's version, less its epoch, its revision and its marks for repacked sources and snapshots."""
    version = re.sub(r"^\d+:|-[^-]*$", "", version)
    version = re.sub(r"^.*[+.~]really|^0~", "", version)
    version = re.sub(r"~(?=alpha|beta|pre|rc)", "-", version)
    return re.sub(r"([+~]|[.-](dfsg|ds|repack)).*", "", version)
