"""The command line."""

import argparse
import os
import sys
from pathlib import Path

from corpus.system import CorpusError, scratch_beside
from package.bundle import bundle
from package.deb import write_deb
from package.licences import add_licences
from package.tree import install
from package.wheel import write_wheel

WRITERS = {"wheel": write_wheel, "deb": write_deb}


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="tools/package", description="Make a self-contained package of a built ebm.")
    add = parser.add_argument
    add("kind", choices=WRITERS)
    add("--build", type=Path, default="build", metavar="DIR", help="the finished build (default: build)")
    add("--starter", type=Path, metavar="FILE", help="the starter to carry (default: starter.db in the build)")
    add("--level", type=int, choices=range(10), default=6, metavar="N", help="of compression, 0 to 9 (default: 6)")
    add("-o", "--output", type=Path, metavar="DIR", help="where the package goes (default: dist in the build)")
    given = parser.parse_args(arguments)
    output = given.output or given.build / "dist"
    # Every user must be able to read what is installed.
    os.umask(0o022)
    try:
        with scratch_beside(output / given.kind) as scratch:
            tree = install(given.build, given.starter or given.build / "starter.db", scratch)
            bundled = bundle(tree)
            sources = add_licences(tree, given.build, bundled)
            made = WRITERS[given.kind](tree, scratch, given.level)
            (output / "sources.txt").write_text(sources)
            made = made.replace(output / made.name)
    except (CorpusError, OSError) as error:
        print(f"package: {error}", file=sys.stderr)
        return 1
    print(f"{made}: {made.stat().st_size / 1e6:.1f} MB")
    return 0
