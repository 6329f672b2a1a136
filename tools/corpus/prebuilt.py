"""Turns the static archives in Debian's -dev packages into corpus archives."""

from pathlib import Path

from corpus.catalog import Library
from corpus.debian import CPUS, Apt
from corpus.layout import Layout
from corpus.objects import pack, read_definitions, unpack
from corpus.reserved import vendored_library
from corpus.system import CorpusError, run, scratch_beside


def setting_name(architecture: str) -> str:
    return f"{CPUS[architecture]}-debian-O2"


def repack(output: Path, archives: list[Path], scratch: Path) -> str:
    """Merges archives, less their members that are reserved, hold no code or repeat an earlier member."""
    objects = []
    functions: set[str] = set()
    reserved_count = 0
    for archive in archives:
        members = read_definitions(archive)
        for member in unpack(archive, scratch / archive.name):
            if member.name not in members:
                continue
            definitions = members[member.name]
            if vendored_library(definitions.symbols):
                reserved_count += 1
            elif not definitions.functions <= functions:
                functions |= definitions.functions
                objects.append(member.replace(scratch / f"{archive.stem}-{member.name}"))
    pack(output, objects)
    return f"{len(objects)} members, {len(functions)} functions, {reserved_count} reserved members dropped"


def fetch_archive(layout: Layout, apt: Apt, library: Library, architecture: str) -> str:
    output = layout.archive(library.name, setting_name(architecture))
    with scratch_beside(output) as scratch:
        run(["dpkg-deb", "-x", apt.download_binary(library.package, architecture, scratch), scratch / "tree"])
        found = (path for pattern in library.archives for path in sorted((scratch / "tree").rglob(pattern)))
        archives = {path.name: path for path in found if not path.is_symlink()}
        if not archives:
            raise CorpusError(f"{library.package} holds no static archive")
        return repack(output, list(archives.values()), scratch)
