"""Builds the code before and after each fix of fixes.toml. Whatever is already built is kept."""

import functools
import shutil
import tomllib
from dataclasses import dataclass
from pathlib import Path

from updates import FOLDER, SIDES  # isort: skip (it puts the tools on the path)

from corpus.debian import RELEASE, Apt, Repository
from corpus.system import run, scratch_beside, stable_hash, write_text

# A build's tool prefix, compiler and options. Each fix is learned from the first.
BUILDS = {
    "x86_64-O2": ("", "gcc", "-O2"),
    "x86_64-O0": ("", "gcc", "-O0"),
    "x86_64-clang-O2": ("", "clang", "-O2"),
    "thumb-Os": ("arm-linux-gnueabihf-", "gcc", "-Os"),
}


@dataclass(frozen=True)
class Fix:
    package: str
    name: str  # a part of its patch's file name
    files: tuple[str, ...]
    flags: tuple[str, ...]
    empty: tuple[str, ...]
    left_out: bool


def load_fixes() -> list[Fix]:
    packages = tomllib.loads(Path(__file__).with_name("fixes.toml").read_text())
    return [
        Fix(package, name, tuple(files), tuple(each["flags"].split()), tuple(each.get("empty", ())), "left_out" in each)
        for package, each in packages.items()
        for name, files in each["fixes"].items()
    ]


@functools.cache
def c_library_names() -> frozenset[str]:
    files = [run(["gcc", f"-print-file-name={name}"]).strip() for name in ("libc.so.6", "libm.so.6")]
    return frozenset(line.partition("@")[0] for line in run(["nm", "-Dj", "--defined-only", *files]).splitlines())


class Builder:
    def __init__(self) -> None:
        self.folder = FOLDER / "built"
        self.apt = Apt(FOLDER / "sources" / RELEASE, ["amd64"], Repository(kinds=("deb-src",)))

    def fixed_source(self, fix: Fix) -> Path:
        tree = self.folder / "sources" / fix.package / "fixed"
        if not tree.exists():
            with scratch_beside(tree) as scratch:
                run(["dpkg-source", "-x", self.apt.download_source(fix.package, scratch), scratch / "tree"])
                (scratch / "tree").rename(tree)
        for header in fix.empty:
            write_text(tree.parent / "empty" / header, "")
        return tree

    def vulnerable_source(self, fix: Fix) -> Path:
        fixed = self.fixed_source(fix)
        tree = fixed.with_name(fix.name)
        if not tree.exists():
            (patch,) = (fixed / "debian/patches").glob(f"*{fix.name}*")
            with scratch_beside(tree) as scratch:
                # patch replaces the files that it changes, so the others can be links.
                shutil.copytree(
                    fixed, scratch / "tree", symlinks=True, copy_function=lambda a, b: Path(b).hardlink_to(a)
                )
                run(["patch", "--reverse", "--force", "--fuzz=0", "-p1", "-i", patch], scratch / "tree")
                (scratch / "tree").rename(tree)
        return tree

    def compile(self, fix: Fix, tree: Path, file: str, build: str) -> Path:
        prefix, compiler, level = BUILDS[build]
        output = self.folder / "objects" / fix.package / tree.name / build / f"{Path(file).stem}.o"
        if not output.exists():
            with scratch_beside(output) as scratch:
                options = [level, "-w", "-fPIC", "-fvisibility=hidden", "-I../empty", *fix.flags]
                run([prefix + compiler, *options, "-c", file, "-o", scratch / "file.o"], tree)
                (scratch / "file.o").rename(output)
        return output

    def program(self, fix: Fix, side: str, build: str) -> Path:
        """A library of the fix's files, with symbols. Beside it is a copy without, whose suffix is .stripped."""
        output = self.folder / "programs" / fix.package / fix.name / f"{side}-{build}.elf"
        if output.exists():
            return output
        prefix = BUILDS[build][0]
        tree = self.fixed_source(fix) if side == "fixed" else self.vulnerable_source(fix)
        objects = [self.compile(fix, tree, file, build) for file in fix.files]
        with scratch_beside(output) as scratch:
            run([f"{prefix}gcc", "-r", *objects, "-o", "all.o"], scratch)
            # In a whole program the package's other functions would have no names, so each build calls them otherwise.
            own = {name for name in run(["nm", "-uj", "all.o"], scratch).split() if name[0].isalpha()}
            renames = [f"{name} x{stable_hash(build, name):x}\n" for name in sorted(own - c_library_names())]
            (scratch / "renames").write_text("".join(renames) + "#\n")
            (scratch / "exports").write_text("{ local: *; };\n")
            run([f"{prefix}objcopy", "--redefine-syms=renames", "all.o"], scratch)
            run(
                [f"{prefix}gcc", "-shared", "-Wl,--build-id=none,--version-script=exports", "all.o", "-o", "linked"],
                scratch,
            )
            run([f"{prefix}strip", "linked", "-o", output.with_suffix(".stripped")], scratch)
            (scratch / "linked").rename(output)
        return output

    def has_effect(self, fix: Fix, build: str) -> bool:
        """A wider type may change nothing on a 32-bit CPU. No verdict is then right or wrong."""
        return len({self.program(fix, side, build).with_suffix(".stripped").read_bytes() for side in SIDES}) > 1
