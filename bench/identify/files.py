"""Fetches the packages and links the programs. Each file is whole or absent, and only absent ones are made."""

import json
import random
import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from corpus.debian import Apt
from corpus.objects import Definitions, read_definitions
from corpus.system import run, scratch_beside, write_text

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())
LIBRARIES: dict[str, list[str]] = CASES["halves"]["a"] | CASES["halves"]["b"]
RUNTIME = {
    "crt1": ["libc6-dev", "crt1.o"],
    "libgcc": ["libgcc-12-dev", "libgcc.a"],
    "libgcc_eh": ["libgcc-12-dev", "libgcc_eh.a"],
    "libstdc++": ["libstdc++-12-dev", "libstdc++.a"],
}
ARCHITECTURES = ("amd64", "i386", "arm64", "armhf", "mipsel")
LIBRARIES_A_PROGRAM = 4
MOST_CALLS = 40
LINK = ["ld.lld", "--threads=1", "-static", "-s", "--unresolved-symbols=ignore-all", "-z", "muldefs"]

definitions = cache(read_definitions)


@dataclass(frozen=True)
class Program:
    path: Path
    kind: str
    inside: dict[str, int | None]  # each library, and how many of its functions were linked if that is known


def find(tree: Path, pattern: str) -> Path:
    return max((path for path in tree.rglob(pattern) if path.is_file()), key=lambda path: path.stat().st_size).resolve()


def validation_programs(corpus: Path, settings: list[str]) -> list[Program]:
    """Other compilers and optimisation levels than Debian's, if tools/corpus has built them."""
    programs = [
        Program(corpus / "programs" / f"{group}-{setting}.stripped", "validation", dict.fromkeys(inside))
        for group, inside in CASES["validation"].items()
        for setting in settings
    ]
    return programs if all(program.path.exists() for program in programs) else []


class Files:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.apt = Apt(folder / "apt")

    def debian(self, architecture: str, name: str) -> Path:
        return self.folder / "debian" / architecture / name

    def fetch_debian(self, architecture: str) -> None:
        wanted = LIBRARIES | RUNTIME
        if any(architecture == targets["shipped"] for targets in CASES["targets"].values()):
            wanted |= {f"{name}.shipped": case for name, case in CASES["shipped"].items()}
        absent = {name: case for name, case in wanted.items() if not self.debian(architecture, name).exists()}
        if not absent:
            return
        with scratch_beside(self.debian(architecture, "packages")) as scratch:
            self.apt.get(["download", *{case[0] for case in absent.values()}], architecture, scratch)
            for name, (package, file, *_) in absent.items():
                if not (scratch / package).exists():
                    run(["dpkg-deb", "-x", next(scratch.glob(f"{package}_*.deb")), scratch / package])
                find(scratch / package, file).replace(self.debian(architecture, name))

    def conda(self, library: str, version: str) -> Path:
        output = self.folder / "conda" / f"{library}-{version}"
        if not output.exists():
            package, file, _ = CASES["versions"][library]
            with scratch_beside(output) as scratch:
                options = ["--yes", "--quiet", "--no-deps", "--always-copy", "--override-channels", "-c", "conda-forge"]
                run(["micromamba", "create", *options, "--prefix", scratch / "prefix", f"{package}=={version}"])
                find(scratch / "prefix", f"{file}*").replace(output)
        return output

    def link(self, output: Path, architecture: str, calls: list[str]) -> None:
        """Links a static program that uses these functions, and notes beside it what the linker took."""
        archives = [self.debian(architecture, name) for name in sorted(LIBRARIES | RUNTIME, key="glibc".__ne__)]
        with scratch_beside(output) as scratch:
            roots = [f"--defsym=main={calls[0]}", *(f"--undefined={name}" for name in calls)]
            trace = run([*LINK, "--noinhibit-exec", "--trace", *roots, *archives, "-o", scratch / "program"])
            inside: Counter[str] = Counter()
            for archive, member in re.findall(r"^(.*)\((.*)\)$", trace, re.MULTILINE):
                inside[Path(archive).name] += len(definitions(Path(archive)).get(member, Definitions()).functions)
            write_text(output.with_suffix(".json"), json.dumps(inside))
            (scratch / "program").replace(output)

    def draw_calls(self, architecture: str, library: str) -> list[str]:
        """A few functions as often as many, so that some programs hold only a small part of a library."""
        chance = random.Random(f"{architecture} {library}")
        symbols = run(["nm", "--defined-only", "--portability", self.debian(architecture, library)])
        public = sorted(set(re.findall(r"^(\S+) T ", symbols, re.MULTILINE)))
        return chance.sample(public, min(len(public), round(MOST_CALLS ** chance.random())))

    def mixed_programs(self, architecture: str) -> list[Program]:
        """Static programs that between them call each library once."""
        names = sorted(LIBRARIES)
        random.Random(architecture).shuffle(names)
        programs = []
        for first in range(0, len(names), LIBRARIES_A_PROGRAM):
            path = self.folder / "mixed" / f"{architecture}-{first // LIBRARIES_A_PROGRAM}"
            if not path.exists():
                called = names[first : first + LIBRARIES_A_PROGRAM]
                self.link(path, architecture, [call for name in called for call in self.draw_calls(architecture, name)])
            programs.append(Program(path, "mixed", json.loads(path.with_suffix(".json").read_text())))
        return programs

    def shipped_programs(self, architecture: str) -> list[Program]:
        return [
            Program(self.debian(architecture, f"{name}.shipped"), "shipped", dict.fromkeys(inside))
            for name, (_, _, inside) in CASES["shipped"].items()
        ]

    def whole_library(self, architecture: str, library: str) -> Path:
        output = self.folder / "whole" / f"{library}-{architecture}"
        if not output.exists():
            with scratch_beside(output) as scratch:
                archive: list[str | Path] = [
                    "--whole-archive",
                    self.debian(architecture, library),
                    "--no-whole-archive",
                ]
                runtime = [self.debian(architecture, name) for name in ("glibc", "libgcc")]
                run([*LINK, "--noinhibit-exec", *archive, *runtime, "-o", scratch / "program"])
                (scratch / "program").replace(output)
        return output
