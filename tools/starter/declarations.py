"""Compiles what a package's headers declare of its functions into an object with DWARF, to be their debug file.

A compiler describes a function's parameters in full only where it is defined. So the headers are preprocessed, and
each declaration of a function that the library has is given an empty body. Whatever does not compile is left out.
"""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from corpus.system import attempt

# By ELF machine. These lay structures out as the library has them. ebm converts what another compiler makes.
CROSS_COMPILERS = {8: "mips-linux-gnu-gcc", 40: "arm-linux-gnueabihf-gcc"}
# Headers in these folders are only for other headers to include.
INNER_FOLDERS = {"bits", "gnu", "internal", "private", "cpython", "arch", "asm", "asm-generic", "linux"}
# Many headers take these for granted.
PRELUDE = "#define _GNU_SOURCE 1\n#define PCRE2_CODE_UNIT_WIDTH 8\n" + "".join(
    f"#include <{name}.h>\n" for name in ("stddef", "stdarg", "stdint", "stdio", "sys/types")
)
FEW_HEADERS = 4
MOST_TRIES = 5

WORD = re.compile(r"\w+")
INCLUDED = re.compile(r'#\s*include\s*[<"](?:[^>"]*/)?([^>"/]+)')
ONLY_CPP = re.compile(r"^\s*(?:namespace|class|template)\b|#\s*include\s*<\w+>", re.MULTILINE)
BOUNDARY = re.compile(r"""[{};]|^#.*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*\'""", re.MULTILINE)
ATTRIBUTE = re.compile(r"__attribute(?:__)?\s*\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)")
LABEL = re.compile(r"__asm(?:__)?\s*\(([^)]*)\)")
CALLED = re.compile(r"(\w+)\s*\)?\s*\((\s*\))?")


def elf_header(library: Path) -> bytes:
    """That of its first member, or nothing."""
    contents = library.read_bytes()
    start = contents.find(b"\x7fELF")
    return contents[start : start + 20] if start >= 0 else b""


def defined_functions(files: list[Path], header: bytes) -> set[str]:
    """There are none for a library that is mostly C++ or Rust. An IFUNC's symbol only picks one, so it is left out."""
    # Left to itself, nm takes twenty times as long to tell each member's format.
    target = f"--target=elf{32 * header[4]}-{'big' if header[5] == 2 else 'little'}"
    rows = map(str.split, attempt(["nm", "--extern-only", "--defined-only", target, *files]).stdout.splitlines())
    names = {row[2] for row in rows if len(row) == 3 and row[1] in "TW"}
    plain = {name for name in names if not name.startswith(("_Z", "_R"))}
    return plain if 2 * len(plain) > len(names) else set()


def compiler_for(header: bytes) -> list[str]:
    is_narrow, is_big = header[4] == 1, header[5] == 2
    cross = CROSS_COMPILERS.get(int.from_bytes(header[18:], "big" if is_big else "little"))
    if cross and is_narrow and shutil.which(cross):
        return [cross, *["-EL"] * (cross.startswith("mips") and not is_big)]
    return ["gcc", "-m32"] if is_narrow and attempt(["gcc", "-m32", "-E", "-"]).returncode == 0 else ["gcc"]


def choose_headers(roots: list[Path], wanted: set[str]) -> list[Path]:
    """Those that mention a wanted function and those that include one of them, outermost first."""
    texts = {path: path.read_text("latin-1") for root in roots for path in root.rglob("*.h") if path.is_file()}
    texts = {path: text for path, text in texts.items() if "__cplusplus" in text or not ONLY_CPP.search(text)}
    # A header may make its names with macros.
    is_small = len(texts) <= FEW_HEADERS
    names = {path.name for path, text in texts.items() if is_small or not wanted.isdisjoint(WORD.findall(text))}
    # A library's options come before all else.
    chosen = [
        path
        for path, text in texts.items()
        if names and (path.name in {*names, "options.h"} or not names.isdisjoint(INCLUDED.findall(text)))
        if INNER_FOLDERS.isdisjoint(path.parts[len(roots[0].parts) :])
    ]
    return sorted(chosen, key=lambda path: (path.name != "options.h", len(path.parts), path))


def search_path(roots: list[Path]) -> list[str]:
    """A C library's own folder comes before the machine's. Any other may hold a time.h, so it comes last."""
    folders = [path for root in roots for path in sorted(root.iterdir()) if path.is_dir()]
    first = [path for path in folders if "-linux-" in path.name or (path / "ctype.h").exists()]
    last = [*(path for path in folders if path not in first), *Path("/usr/include").glob("*-linux-gnu")]
    return [*(f"-I{path}" for path in [*first, *roots]), *(f"-idirafter{path}" for path in last)]


def preprocess(command: list[str], source: str, stubs: Path) -> str:
    """A header of another package stands in as an empty one. An #error does not stop the preprocessor."""
    command = [*command, f"-idirafter{stubs}", "-w", "-xc", "-"]
    done = attempt([*command, "-E", "-P"], text=source)
    if "fatal error" not in done.stderr:
        return done.stdout
    for name in attempt([*command, "-M", "-MG"], text=source).stdout.split()[1:]:
        if re.fullmatch(r"\w[\w/+-]*(\.\w+)?", name):
            (stubs / name).parent.mkdir(parents=True, exist_ok=True)
            (stubs / name).touch()
    return attempt([*command, "-E", "-P"], text=source).stdout


def split_declarations(text: str) -> Iterator[str]:
    """Each on one line. It leaves out the definitions of inline functions."""
    start = depth = 0
    is_body = False
    for found in BOUNDARY.finditer(text):
        sign = found[0]
        if sign == "{" and not depth:
            is_body = ATTRIBUTE.sub("", text[start : found.start()]).rstrip().endswith(")")
        depth = max(depth + (sign == "{") - (sign == "}"), 0)
        if depth or not (sign == ";" or sign[0] == "#" or (sign == "}" and is_body)):
            continue
        if sign == ";" or sign.startswith("#pragma pack"):
            yield " ".join(re.sub(r"(?m)^#.*", "", text[start : found.end()]).split()) if sign == ";" else sign
        start = found.end()


def as_definition(declaration: str, wanted: set[str]) -> str | None:
    """It takes the function out of `wanted`. One with no list of parameters has no prototype."""
    label = LABEL.search(declaration)
    text = LABEL.sub("", ATTRIBUTE.sub("", declaration)).rstrip("; ")
    symbol = "".join(WORD.findall(label[1])) if label else None
    for found in CALLED.finditer(text):
        if (symbol or found[1]) in wanted and not found[2]:
            wanted.remove(symbol or found[1])
            return f"{text[: found.start(1)]}{symbol or found[1]}{text[found.end(1) :]} {{}}"
    return None


def choose_lines(text: str, wanted: set[str]) -> list[str]:
    lines = []
    for declaration in split_declarations(text):
        if "{" in declaration or "(" not in declaration or re.search(r"\btypedef\b|^#", declaration):
            lines.append(declaration)
        elif "typeof" not in declaration and (definition := as_definition(declaration, wanted)):
            lines.append(definition)
    return lines


def compile_declarations(output: Path, tree: Path, files: list[Path]) -> None:
    """It writes nothing if the package declares none of its functions, or if too little compiles."""
    roots = sorted((path for path in tree.rglob("include") if path.is_dir()), key=lambda path: (len(path.parts), path))
    header = elf_header(files[0]) if roots else b""
    wanted = defined_functions(files, header) if header else set()
    headers = choose_headers(roots, wanted) if wanted else []
    if not headers:
        return
    compiler = compiler_for(header)
    source = PRELUDE + "".join(f'#include "{path}"\n' for path in headers)
    text = preprocess([*compiler, *search_path(roots)], source, tree.parent / "stubs")
    # The target's C library may not be this machine's, so only its own package says what a FILE is.
    if "fopen" not in wanted:
        text = re.sub(r"struct _IO_FILE\s*\{[^}]*\}", "struct _IO_FILE", text)
    lines = choose_lines(text, wanted)
    # With -flto, the compiler writes DWARF for the source and makes no code.
    command = [*compiler, "-w", "-g", "-flto", "-fno-builtin", "-fno-diagnostics-show-caret", "-xcpp-output", "-c", "-"]
    for _ in range(MOST_TRIES):
        done = attempt([*command, "-o", output], text="\n".join(lines) + "\n")
        faulty = {int(number) for number in re.findall(r"<stdin>:(\d+):\d+: error", done.stderr)}
        if done.returncode == 0 or not faulty:
            return
        lines = [line for number, line in enumerate(lines, 1) if number not in faulty]
