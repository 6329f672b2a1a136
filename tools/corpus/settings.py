"""Compiler settings, and which of them each project is built in."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from corpus.system import stable_hash

Item = TypeVar("Item")


@dataclass(frozen=True)
class Target:
    triple: str
    libc_package: str
    flags: tuple[str, ...] = ()
    # Where Debian has no C library for Linux: how to link a static program with what there is.
    bare_link: tuple[str, ...] = ()

    @property
    def gcc_package(self) -> str:
        if self.triple.endswith("-elf"):
            return "gcc-" + self.triple.removesuffix("-elf")
        if self.triple.endswith("mingw32"):
            return "gcc-mingw-w64-" + self.triple.split("-")[0].replace("_", "-")
        return "gcc" if self.triple == "x86_64-linux-gnu" else f"gcc-{self.triple}"


NO_LIBRARIES = ("-nostdlib", "-Wl,-e,main")
# Most projects need Linux's headers, and SuperH has the same sizes and byte order.
XTENSA = ("-isystem", "/usr/sh4-linux-gnu/include", "-D__linux__", "-mlongcalls", "-mtext-section-literals")
WINDOWED = ("-mabi=windowed", "-include", str(Path(__file__).parent / "include/xtensa_windowed.h"))
LINUX = {
    "x86_64": Target("x86_64-linux-gnu", "libc6-dev"),
    "x86": Target("i686-linux-gnu", "libc6-dev-i386-cross"),
    "arm": Target("arm-linux-gnueabihf", "libc6-dev-armhf-cross", ("-marm",)),
    "thumb": Target("arm-linux-gnueabihf", "libc6-dev-armhf-cross", ("-mthumb",)),
    "arm64": Target("aarch64-linux-gnu", "libc6-dev-arm64-cross"),
    "mips": Target("mips-linux-gnu", "libc6-dev-mips-cross"),
    "mipsel": Target("mips-linux-gnu", "libc6-dev-mips-cross", ("-EL",)),
    "mips64el": Target("mips64el-linux-gnuabi64", "libc6-dev-mips64el-cross"),
    "ppc": Target("powerpc-linux-gnu", "libc6-dev-powerpc-cross"),
    "ppc64": Target("powerpc64-linux-gnu", "libc6-dev-ppc64-cross"),
    "ppc64le": Target("powerpc64le-linux-gnu", "libc6-dev-ppc64el-cross"),
    "riscv32": Target("riscv64-linux-gnu", "libc6-dev-riscv64-cross", ("-march=rv32gc", "-mabi=ilp32d")),
    "riscv64": Target("riscv64-linux-gnu", "libc6-dev-riscv64-cross"),
    "sh4": Target("sh4-linux-gnu", "libc6-dev-sh4-cross"),
    "m68k": Target("m68k-linux-gnu", "libc6-dev-m68k-cross"),
    "mips16": Target("mips-linux-gnu", "libc6-dev-mips-cross", ("-mips16",)),
    "micromips": Target("mips-linux-gnu", "libc6-dev-mips-cross", ("-mmicromips",)),
    "armeb": Target("arm-linux-gnueabihf", "libc6-dev-armhf-cross", ("-marm", "-mbig-endian", "-mbe32"), NO_LIBRARIES),
    "thumbeb": Target("arm-linux-gnueabihf", "libc6-dev-armhf-cross", ("-mthumb", "-mbig-endian"), NO_LIBRARIES),
    "xtensa": Target("xtensa-lx106-elf", "libc6-dev-sh4-cross", XTENSA, (*NO_LIBRARIES, "-lgcc")),
    "xtensaw": Target("xtensa-lx106-elf", "libc6-dev-sh4-cross", (*XTENSA, *WINDOWED), NO_LIBRARIES),
}
WINDOWS = {
    "x86_64": Target("x86_64-w64-mingw32", "mingw-w64-x86-64-dev"),
    "x86": Target("i686-w64-mingw32", "mingw-w64-i686-dev"),
}


@dataclass(frozen=True)
class Setting:
    cpu: str
    compiler: str
    level: str
    obfuscation: str = ""

    @staticmethod
    def parse(name: str) -> "Setting":
        return Setting(*name.split("-"))

    @property
    def name(self) -> str:
        return f"{self.cpu}-{self.compiler}-{self.level}-{self.obfuscation}".removesuffix("-")

    @property
    def target(self) -> Target:
        return (WINDOWS if self.compiler == "mingw" else LINUX)[self.cpu]

    @property
    def command(self) -> list[str]:
        triple = self.target.triple
        driver = ["clang", f"--target={triple}"] if self.compiler == "clang" else [f"{triple}-gcc"]
        return [*driver, *self.target.flags, f"-{self.level}"]


# The transforms that each obfuscation applies before the optimiser, and after it.
STAGES = {
    "sub": ("", "sub"),
    "bcf": ("", "bcf"),
    "fla": ("", "fla"),
    "all": ("", "bcf fla sub"),
    "prebcf": ("bcf", ""),
    "prefla": ("fla", ""),
    "ollvm": ("bcf fla", "sub"),
    "str": ("str", ""),
    "ind": ("ind", ""),
    "hikari": ("str bcf fla", "sub"),
}
NATIVE = tuple(Setting("x86_64", "gcc", level) for level in ("O0", "O1", "O2", "O3"))
OBFUSCATED = tuple(Setting("x86_64", "clang", "O2", obfuscation) for obfuscation in ("sub", "bcf", "fla", "all"))
VALIDATION = (
    *NATIVE,
    Setting("x86_64", "clang", "O2"),
    *(Setting(cpu, "gcc", "O2") for cpu in ("thumb", "arm64", "mips", "ppc", "x86")),
    *OBFUSCATED,
    *(Setting("x86_64", "clang", "O2", obfuscation) for obfuscation in ("ollvm", "hikari", "ind")),
)
PAPER = (
    *NATIVE,
    *(Setting("x86_64", "clang", level) for level in ("O0", "O2", "O3")),
    *(Setting(cpu, "gcc", "O2") for cpu in ("thumb", "ppc", "mips")),
    *OBFUSCATED,
)

# The lengths of these cycles share no factor with one another's, so every combination comes round.
CROSS_VARIANTS = (
    *("gcc-O2", "gcc-Os", "gcc-O2", "gcc-O0", "gcc-O2", "clang-O2", "gcc-O2"),
    *("gcc-O3", "gcc-O2", "gcc-O1", "gcc-O2"),
)
SECOND_CPUS = ("arm64", "x86", "arm", "arm64", "mipsel")
RARE = (
    *("riscv64-gcc-O2", "x86_64-mingw-O2", "ppc64-gcc-O2", "riscv32-gcc-O2"),
    *("x86-mingw-O2", "mips64el-gcc-O2", "ppc64le-gcc-O2"),
)
SMALL = (
    *("sh4-gcc-O2", "m68k-gcc-O2", "xtensa-gcc-Os", "mips16-gcc-Os"),
    *("micromips-gcc-O2", "armeb-gcc-O2", "xtensaw-gcc-O2", "thumbeb-gcc-O2"),
)
OTHER_NATIVE = ("x86_64-clang-O0", "x86_64-gcc-Os", "x86_64-clang-O3", "x86_64-clang-O1")
BRIEF_FOURTH = (
    *("thumb-gcc-Os", "mips-gcc-Os", "x86_64-clang-O2-{}", "riscv32-gcc-Os", "ppc-gcc-O2"),
    *("x86_64-clang-O2-{}", "riscv64-gcc-O2"),
)
OBFUSCATIONS = ("ollvm", "all", "prefla", "bcf", "hikari", "ind", "fla", "prebcf", "sub", "str")


def cycle(items: Sequence[Item], turn: int) -> Item:
    return items[turn % len(items)]


def full_settings(turn: int) -> tuple[str, ...]:
    """The settings of the turn-th training project, most useful first."""

    def cross(cpu: str, offset: int) -> str:
        return f"{cpu}-{cycle(CROSS_VARIANTS, turn + offset)}"

    return (
        "x86_64-gcc-O2",
        "x86_64-gcc-O0",
        cross("thumb", 0),
        cross("mips", 1),
        cross("ppc", 4),
        "x86_64-clang-O2",
        "x86_64-gcc-O3",
        "x86_64-gcc-O1",
        f"x86_64-clang-O2-{cycle(OBFUSCATIONS, turn)}",
        cycle(RARE, turn),
        cycle(OTHER_NATIVE, turn),
        cross(cycle(SECOND_CPUS, turn), 6),
        cross(cycle(SECOND_CPUS, turn + 1), 9),
        cycle(SMALL, turn),
    )


def brief_settings(turn: int) -> tuple[str, ...]:
    """Unoptimised against optimised code is the hardest pair, and many projects teach it better than many settings."""
    return (
        "x86_64-gcc-O0",
        cycle(("x86_64-gcc-O3", "x86_64-gcc-O2"), turn),
        cycle(("x86_64-gcc-O1", "x86_64-clang-O2", "x86_64-gcc-O1"), turn),
        cycle(BRIEF_FOURTH, turn).format(cycle(OBFUSCATIONS, turn)),
    )


def native_settings(turn: int) -> tuple[str, ...]:
    return ("x86_64-gcc-O0", "x86_64-gcc-O2", cycle(("x86_64-clang-O2", "x86_64-gcc-Os", "x86_64-gcc-O3"), turn))


SCHEDULES = {"full": full_settings, "brief": brief_settings, "native": native_settings}


def training_flags(project: str, setting: Setting) -> list[str]:
    """Varies what distributions and vendors vary: position independence and hardening."""
    if setting.compiler == "mingw":
        return []
    flags = [cycle(("-fPIE", "-fPIE", "-fPIE", "-fPIC", "-fno-pic"), stable_hash("pic", project, setting.name))]
    if stable_hash("hardening", project, setting.name) % 5 == 0:
        flags += ["-fstack-protector-strong", "-D_FORTIFY_SOURCE=2"]
    return flags


def missing_packages(settings: Iterable[Setting]) -> set[str]:
    """The Debian packages to install before these settings can be built."""
    missing = set()
    for setting in settings:
        if setting.compiler == "clang" and not shutil.which("clang"):
            missing.add("clang")
        if setting.obfuscation and not (shutil.which("opt") and shutil.which("llc")):
            missing.add("llvm")
        # Clang borrows its headers from the cross GCC's installation.
        if not shutil.which(f"{setting.target.triple}-gcc"):
            missing |= {setting.target.gcc_package, setting.target.libc_package}
    return missing
