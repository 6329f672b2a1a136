"""How each of the paper's test libraries is configured for a CPU, and which files it then consists of.

A recipe runs in an empty folder directly inside the library's sources, and its paths are relative to that folder.
"""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from corpus.settings import Setting
from corpus.system import run


class Unit(NamedTuple):
    """One run of the compiler. The name is the same for every CPU."""

    name: str
    source: str
    flags: list[str]


def find(folder: Path, *patterns: str) -> list[str]:
    return sorted(str(path.relative_to(folder)) for pattern in patterns for path in folder.glob(pattern))


def unit_name(source: str) -> str:
    return source.removeprefix("../").removesuffix(".c").replace("/", "-")


def configure_libtomcrypt(folder: Path, _setting: Setting) -> list[Unit]:
    # The tables are included by other files.
    sources = [source for source in find(folder, "../src/**/*.c") if not source.endswith("tab.c")]
    return [Unit(unit_name(source), source, ["-I../src/headers", "-DLTC_SOURCE"]) for source in sources]


GMP_TABLES = (
    *("fac_table.h", "fib_table.h", "mp_bases.h", "trialdivtab.h"),
    *("mpn/fib_table.c", "mpn/mp_bases.c", "mpn/jacobitab.h", "mpn/perfsqr.h"),
)


def configure_gmp(folder: Path, setting: Setting) -> list[Unit]:
    # Debian removes the manual, but configure still looks for its makefile.
    (folder.parent / "doc").mkdir(exist_ok=True)
    (folder.parent / "doc/Makefile.in").touch()
    triple = setting.target.triple
    options = ["--disable-assembly", "--disable-shared", f"--host={triple}", f"CC={triple}-gcc", "CC_FOR_BUILD=gcc"]
    run(["../configure", *options], folder)
    run(["make", *GMP_TABLES], folder)
    parts = (f"../{part}/*.c" for part in ("mpz", "mpq", "mpf", "printf", "scanf", "rand"))
    # Beside the library's own files lie the table generators and two other allocators.
    top = (source for source in find(folder, "../*.c") if not re.match(r"\.\./(gen-|bootstrap|tal-[dn])", source))
    flags = ["-I.", "-Impn", "-I..", "-DHAVE_CONFIG_H", "-D__GMP_WITHIN_GMP"]
    return [
        Unit(unit_name(source), source, [*flags, f"-DOPERATION_{Path(source).stem}"])
        for source in (*top, *find(folder, "mpn/*.c", *parts))
    ]


def configure_openssl(folder: Path, setting: Setting) -> list[Unit]:
    platform = "linux-generic64" if setting.cpu == "x86_64" else "linux-generic32"
    run(["perl", "../Configure", platform, "no-asm", "no-shared", "no-module", "no-tests"], folder)
    # With tools that do nothing, make generates the headers and sources, and prints how it would compile each file.
    idle = ["CC=true", "AR=true", "RANLIB=true", "SOURCE_DATE_EPOCH=1"]
    units = []
    for line in run(["make", *idle, "build_generated", "libcrypto.a"], folder).splitlines():
        if line.startswith("true ") and " -c " in line:
            *words, target, source = shlex.split(line)
            flags = [word for word in words if word.startswith(("-I", "-D"))]
            units.append(Unit(unit_name(target.removesuffix(".o")), source, flags))
    return units


RECIPES: dict[str, Callable[[Path, Setting], list[Unit]]] = {
    "libtomcrypt": configure_libtomcrypt,
    "gmp": configure_gmp,
    "openssl": configure_openssl,
}
