"""Writes a Debian package: all that `make install` gives, the libraries that it needs, and the Python package."""

import gzip
import os
import shutil
from pathlib import Path

from corpus.system import run
from package.tree import SUMMARY, Tree, python_files

SITE_PACKAGES = "lib/python3/dist-packages"
CONTROL = """\
Package: ebm
Version: {version}
Architecture: {architecture}
Maintainer: {maintainer}
Installed-Size: {size}
Depends: libc6 (>= {glibc}), libgcc-s1, libstdc++6, zlib1g
Suggests: python3 (>= 3.11), python3-numpy, libpq5, openmpi-bin
Section: devel
Priority: optional
Description: {summary}
 It has the ebm command, the C library, the Python package and the starter,
 which is an index of common code.
"""


def add_python(tree: Tree) -> None:
    site = tree.prefix / SITE_PACKAGES
    (site / "ebm").mkdir(parents=True)
    for name, path in python_files().items():
        shutil.copyfile(path, site / name)
    (site / "ebm/lib").symlink_to(os.path.relpath(tree.library.parent, site / "ebm"))


def write_deb(tree: Tree, folder: Path, level: int) -> Path:
    add_python(tree)
    manual = tree.prefix / "share/man/man1/ebm.1"
    manual.with_name("ebm.1.gz").write_bytes(gzip.compress(manual.read_bytes(), mtime=0))
    manual.unlink()
    (tree.documents / "LICENSE").rename(tree.documents / "copyright")
    architecture = run(["dpkg", "--print-architecture"]).strip()
    control = CONTROL.format(
        version=tree.version,
        architecture=architecture,
        maintainer=f"{os.environ.get('DEBFULLNAME', 'ebm')} <{os.environ.get('DEBEMAIL', 'nobody@example.invalid')}>",
        size=sum(path.lstat().st_size for path in tree.prefix.rglob("*")) // 1024,
        glibc=tree.glibc,
        summary=SUMMARY,
    )
    parts = tree.prefix.with_name("DEBIAN")
    parts.mkdir()
    (parts / "control").write_text(control)
    (parts / "triggers").write_text("activate-noawait ldconfig\n")
    (parts / "prerm").write_text(f"#!/bin/sh\nset -e\nrm -rf /usr/{SITE_PACKAGES}/ebm/__pycache__\n")
    (parts / "prerm").chmod(0o755)
    path = folder / f"ebm_{tree.version}_{architecture}.deb"
    # The starter is compressed already, so a slower method would gain little.
    run(["dpkg-deb", "--build", "--root-owner-group", "-Zgzip", f"-z{level}", parts.parent, path])
    return path
