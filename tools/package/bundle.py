"""Copies the shared libraries that ebm needs beside it, under names that nothing else in a process will ask for."""

import re
import shutil
from pathlib import Path

from corpus.system import CorpusError, run
from package.tree import Tree

# src/base/library.c looks for this prefix too.
PREFIX = "ebm-"
# The manylinux policy lets a wheel count on these, and apt itself needs them.
OF_THE_SYSTEM = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+|z))\.so")
# No linker sees this one. libpq and Open MPI stay the system's, as they belong with its servers and its security.
LOADED_LATER = "libarchive.so.13"


def find_libraries(tree: Tree) -> dict[str, Path]:
    """By soname."""
    found = {LOADED_LATER: Path(run(["cc", f"-print-file-name={LOADED_LATER}"]).strip())}
    listing = run(["ldd", tree.library, found[LOADED_LATER]], variables={"LD_LIBRARY_PATH": ""})
    if missing := re.search(r"(\S+) => not found", listing):
        raise CorpusError(f"{missing[1]} is not installed")
    found |= {name: Path(path) for name, path in re.findall(r"(\S+) => (/.*) \(0x", listing)}
    return {name: path.resolve() for name, path in sorted(found.items()) if not OF_THE_SYSTEM.match(name)}


def copy_library(name: str, original: Path, copy: Path) -> None:
    # libarchive reads xar through libxml2, which falls back on ICU for an encoding that glibc lacks. ICU's tables are
    # 31 MB, so they are left out, and such a file is refused.
    if tables := re.fullmatch(r"libicudata\.so\.(\d+)", name):
        empty = f"_Alignas(16) const char icudt{tables[1]}_dat[64] = {{0}};"
        run(["cc", "-shared", "-x", "c", "-", "-o", copy], text=empty)
    else:
        shutil.copyfile(original, copy)
    copy.chmod(0o644)
    run(["patchelf", "--set-soname", copy.name, copy])


def bundle(tree: Tree) -> list[Path]:
    """Returns the originals."""
    libraries = find_libraries(tree)
    folder = tree.library.parent / "ebm"
    folder.mkdir()
    for name, original in libraries.items():
        copy_library(name, original, folder / (PREFIX + name))
    renames = [word for name in libraries for word in ("--replace-needed", name, PREFIX + name)]
    for path in [tree.library.resolve(), *folder.iterdir()]:
        run(["patchelf", *renames, path])
        run(["patchelf", "--set-rpath", "$ORIGIN" if path.parent == folder else "$ORIGIN/ebm", path])
    needs = run(["objdump", "--private-headers", tree.program, tree.library, *folder.iterdir()])
    tree.glibc = f"2.{max(map(int, re.findall(r' GLIBC_2[.]([0-9]+)', needs)))}"
    return list(libraries.values())
