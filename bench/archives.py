"""Fills large indexes with the static archives in Debian's -dev packages. It needs `tools` on Python's path."""

import json
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from corpus import catalog
from corpus.debian import Apt
from corpus.reserved import vendored_library
from corpus.system import CorpusError, run, scratch_beside, stable_hash

CACHE = Path.home() / ".cache/ebm/scale"
ARCHITECTURES = ("amd64", "arm64", "armhf", "i386", "mipsel", "ppc64el")
# The corpus's packages are small, and nearly all C.
LARGE_PACKAGES = """
    binutils-dev libapr1-dev libavformat-dev libc6-dev libcairo2-dev libcapnp-dev libcfitsio-dev libcln-dev
    libcrypto++-dev libdb5.3-dev libdw-dev libevent-dev libfltk1.3-dev libfreetype-dev libgcrypt20-dev libginac-dev
    libgit2-dev libglib2.0-dev libglpk-dev libgraphicsmagick1-dev libgsl-dev libhdf5-dev libicu-dev libisl-dev
    libleptonica-dev libmbedtls-dev libmotif-dev libncurses-dev libntl-dev libpari-dev libperl-dev libprotobuf-dev
    libprotoc-dev libpython3.11-dev libqhull-dev libsdl2-dev libsndfile1-dev libsqlite3-dev libstdc++-12-dev
    libunistring-dev libx11-dev libxerces-c-dev libxml2-dev libzmq3-dev tk8.6-dev
"""


def global_symbols(archive: Path) -> list[str]:
    """From the table at the start of an archive. Linker scripts are also called *.a, and have none."""
    with archive.open("rb") as file:
        header = file.read(68)
        if not header.startswith(b"!<arch>\n/ "):
            return []
        table = file.read(int(header[56:66]))
    (count,) = struct.unpack_from(">I", table)
    return table[4 + 4 * count :].decode(errors="replace").split("\0")[:count]


def fetch(output: Path, apt: Apt, package: str, architecture: str) -> None:
    """Leaves out archives that hold a test library's code, and those that repeat another with other flags."""
    with scratch_beside(output) as scratch:
        (scratch / "kept").mkdir()
        run(["dpkg-deb", "-x", apt.download_binary(package, architecture, scratch), scratch / "tree"])
        seen: set[str] = set()
        for archive in sorted(path for path in (scratch / "tree").rglob("*.a") if not path.is_symlink()):
            symbols = set(global_symbols(archive))
            if 2 * len(symbols - seen) > len(symbols) and not vendored_library(symbols):
                seen |= symbols
                shutil.move(archive, scratch / "kept" / archive.name)
        (scratch / "kept").replace(output)


def archives() -> Iterator[Path]:
    """Each package for each CPU, in a fixed shuffled order. A package is fetched when it is first reached."""
    apt = Apt(CACHE / "apt")
    libraries = catalog.load_libraries(Path(catalog.__file__).with_name("libraries.toml"), [])
    packages = [library.package for library in libraries] + LARGE_PACKAGES.split()
    builds = [(package, architecture) for package in packages for architecture in ARCHITECTURES]
    for package, architecture in sorted(builds, key=lambda build: stable_hash(*build)):
        output = CACHE / "archives" / f"{package}-{architecture}"
        try:
            if not output.exists():
                fetch(output, apt, package, architecture)
        except CorpusError as error:
            print(f"skipped {output.name}: {error}", file=sys.stderr)
        yield from sorted(output.glob("*.a"))


def fill_index(ebm: str, size: int) -> Path:
    """An index of the first archives that hold so many functions. It starts from a copy of a smaller one."""
    index = CACHE / f"{size}.db"
    smaller = [path for path in CACHE.glob("[0-9]*.db") if int(path.stem) < size]
    if smaller and not index.exists():
        with scratch_beside(index) as scratch:
            Path(shutil.copy(max(smaller, key=lambda path: int(path.stem)), scratch)).replace(index)
    listing = subprocess.run([ebm, "db", "list", index, "--json"], capture_output=True, check=False).stdout
    entries = [json.loads(line) for line in listing.splitlines()]
    count, present = sum(entry["functions"] for entry in entries), {entry["file"] for entry in entries}
    waiting = (archive for archive in archives() if str(archive) not in present)
    # Adding a file again changes nothing, but brings the index up to date with this ebm.
    group = [Path(entry["file"]) for entry in entries[:1]]
    while group or count < size:
        expected = 0
        while count + expected < size and len(group) < 64:
            group.append(next(waiting))
            expected += 3 * len(global_symbols(group[-1]))
        summary = subprocess.run([ebm, "index", index, *group], stdout=subprocess.PIPE, text=True, check=False).stdout
        if not summary:
            sys.exit(f"nothing could be added to {index}")
        count += int(summary.split()[4])
        print(f"{index}: {count} functions", file=sys.stderr)
        group = []
    return index
