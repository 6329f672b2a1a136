"""Fetches the packages and links the programs. Each file is whole or absent, and only absent ones are made."""

import json
import random
import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from corpus.debian import RELEASE, Apt, Repository
from corpus.objects import Definitions, read_definitions
from corpus.system import run, scratch_beside, write_text

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())
LIBRARIES: dict[str, list[str]] = CASES["halves"]["a"] | CASES["halves"]["b"]
RUNTIME = {
    "crt1": ["libc6-dev", "crt1.o"],
    "libgcc": ["libgcc-{gcc}-dev", "libgcc.a"],
    "libgcc_eh": ["libgcc-{gcc}-dev", "libgcc_eh.a"],
    "libstdc++": ["libstdc++-{gcc}-dev", "libstdc++.a"],
}
GCC = {"bullseye": 10, "bookworm": 12, "trixie": 14}
# Each is one of Debian's, and may have a release after a slash.
ARCHITECTURES = sorted({name for targets in CASES["targets"].values() for name in targets["mixed"]})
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

    def debian(self, architecture: str, name: str) -> Path:
        return self.folder / "debian" / architecture.replace("/", "-") / name

    def fetch_debian(self, architecture: str) -> None:
        wanted = LIBRARIES | RUNTIME
        if any(architecture == targets["shipped"] for targets in CASES["targets"].values()):
            wanted |= {f"{name}.shipped": case for name, case in CASES["shipped"].items()}
        absent = {name: case for name, case in wanted.items() if not self.debian(architecture, name).exists()}
        if not absent:
            return
        cpu, release, *_ = *architecture.split("/"), RELEASE
        packages = {name: case[0].format(gcc=GCC[release]) for name, case in absent.items()}
        apt = Apt(self.folder / f"apt-{release}-{cpu}", [cpu], Repository(release, kinds=("deb",)))
        offered = {package for package, _ in apt.binary_packages(cpu)} & set(packages.values())
        with scratch_beside(self.debian(architecture, "packages")) as scratch:
            apt.get(["download", *offered], cpu, scratch)
            for package in offered:
                run(["dpkg-deb", "-x", next(scratch.glob(f"{package}_*.deb")), scratch / package])
            for name, package in packages.items():
                if release == RELEASE or any((scratch / package).rglob(absent[name][1])):
                    find(scratch / package, absent[name][1]).replace(self.debian(architecture, name))
                else:
                    # An empty archive stands for one that another release lacks.
                    write_text(self.debian(architecture, name), "!<arch>\n")

    def conda(self, library: str, version: str, table: str = "versions") -> Path:
        output = self.folder / "conda" / f"{library}-{version}"
        if not output.exists():
            package, file, _ = CASES[table][library]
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
            path = self.folder / "mixed" / f"{architecture.replace('/', '-')}-{first // LIBRARIES_A_PROGRAM}"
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

    def distant_programs(self) -> list[Program]:
        return [
            Program(self.conda(library, version, "distant"), "distant", {library: None})
            for library, (_, _, versions) in CASES["distant"].items()
            for version in versions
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
