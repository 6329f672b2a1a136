"""The toolkit and typed.c, in the forms that names are exported for."""

from harness import FIXTURES, renamed, tool

TRIPLES = {
    "x86_64": ["--target=x86_64-linux-gnu"],
    "x86": ["--target=i686-linux-gnu"],
    "thumb": ["--target=armv7a-linux-gnueabihf", "-mthumb"],
    "mips": ["--target=mips-linux-gnu"],
    "mips64el": ["--target=mips64el-linux-gnuabi64"],
    "ppc64": ["--target=powerpc64-linux-gnu", "-mabi=elfv2"],
    "windows": ["--target=x86_64-w64-mingw32"],
    "macos": ["--target=arm64-apple-macos11"],
}
COMPILERS = {
    "x86_64": "clang --target=x86_64-linux-gnu",
    "x86": "clang --target=i686-linux-gnu",
    "arm": "arm-linux-gnueabihf-gcc",
    "mips": "mips-linux-gnu-gcc",
    "arm64": "clang --target=aarch64-linux-gnu",
    "m68k": "m68k-linux-gnu-gcc",
    "riscv": "clang --target=riscv64-linux-gnu",
    "windows": "clang --target=x86_64-w64-mingw32",
    "macos": "clang --target=arm64-apple-macos11",
}
HOSTILE_NAMES = [
    b'");System.exit(3);//',
    b"\\u0022\\u000a*/\\",
    b'"""+str(exit(3))+"""',
    b"x;!touch pwned;`!id`$(id)|sh>f~#'",
    b"line\nbreak\r\x1b[2J\x7f",
    b"\xff\xc3(\xe2\x80\xae%41+%",
    b"=cmd|' /C calc'!A0",
    b'a,b; "=1+1;+SUM(1)',
    "größe·日本".encode(),
]


def compile_toolkit(path, cpu, *flags):
    tool("clang", *TRIPLES[cpu], "-O2", "-fno-builtin", "-w", *flags, "-c", FIXTURES / "toolkit.c", "-o", path)
    return path


def link_toolkit(folder, cpu, *flags):
    """Yields a program with symbols, and a stripped copy."""
    full, stripped = folder / f"{cpu}.full", folder / f"{cpu}.stripped"
    built = compile_toolkit(folder / f"{cpu}.o", cpu, "-fPIC", "-fvisibility=hidden", "-fasynchronous-unwind-tables")
    tool("ld.lld", "-shared", "-z", "notext", *flags, built, "-o", full)
    tool("llvm-strip", full, "-o", stripped)
    return full, stripped


def compile_typed(path, cpu, *flags, source=FIXTURES / "typed.c"):
    position = [] if cpu == "windows" else ["-fPIC", "-fvisibility=hidden"]
    tool(*COMPILERS[cpu].split(), "-O1", *position, *flags, "-c", source, "-o", path)
    return path


def link_typed(folder, cpu, *flags):
    """Yields a library with DWARF, and a stripped copy."""
    full, stripped = folder / f"{cpu}.full", folder / f"{cpu}.stripped"
    linker = ["m68k-linux-gnu-ld"] if cpu == "m68k" else ["ld.lld", "-zseparate-code"]
    tool(*linker, "-shared", compile_typed(folder / f"{cpu}.o", cpu, "-g", *flags), "-o", full)
    tool("llvm-strip", full, "-o", stripped)
    return full, stripped


def flat_toolkit(folder, cpu, base):
    """Yields a program with symbols, and its raw image."""
    full, raw = folder / "flat.full", folder / "flat.bin"
    built = compile_toolkit(folder / "flat.o", cpu, "-fno-pic")
    script = folder / "flat.ld"
    script.write_text(f"SECTIONS {{ .text {base} : {{ *(.text*) *(.rodata*) }} /DISCARD/ : {{ *(.ARM.exidx*) }} }}")
    tool("ld.lld", "-T", script, "-e", "toolkit_main", "--unresolved-symbols=ignore-all", built, "-o", full)
    tool("llvm-objcopy", "-O", "binary", "-j", ".text", full, raw)
    return full, raw


def with_names(source, path, names):
    """A copy in which functions have other names, of any bytes."""
    blanks = {old: f"Z{number}".ljust(len(new) + 3, "z") for number, (old, new) in enumerate(names.items())}
    tool("llvm-objcopy", *(f"--redefine-sym={old}={blank}" for old, blank in blanks.items()), source, path)
    for old, new in names.items():
        renamed(path, path, blanks[old].encode(), new)
    return path
