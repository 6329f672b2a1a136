"""Says which symbols of different builds name the same source function."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from corpus.system import attempt, run

CLONE = re.compile(r"(\.(isra|part|constprop|lto_priv|cold|llvm|localalias)\b|\.\d+|@).*")
# Rust's hash, and what differs between one C++ library or compiler and another.
INCIDENTAL = re.compile(r"::h[0-9a-f]{16}$|\[abi:\w+\]|\b(__1|__cxx11)::|\(anonymous namespace\)::| |^_+")
LABELS = ("$", ".", "ltmp", "_OUTLINED_FUNCTION", "OUTLINED_FUNCTION")


@dataclass(frozen=True)
class Function:
    """The symbols at one place. In an archive, the address is within a section."""

    address: int
    symbols: tuple[str, ...]


def read_functions(path: Path) -> list[Function]:
    places: dict[tuple[str, ...], list[str]] = defaultdict(list)
    listing = attempt(["llvm-nm", "--no-llvm-bc", "--defined-only", "--format=sysv", "--print-file-name", path]).stdout
    for fields in ([field.strip() for field in line.split("|")] for line in listing.splitlines()):
        if len(fields) != 7 or fields[2] not in "TtWwi" or fields[3] not in ("", "FUNC", "IFUNC"):
            continue
        member, _, symbol = fields[0].rpartition(": ")
        # Bitcode has no addresses. A COFF object gives each function a section, and all of them one name.
        if not symbol.startswith(LABELS) and "-" not in fields[1]:
            places[fields[1], member, symbol if path.suffix == ".lib" else fields[6]].append(symbol)
    return [Function(int(place[0], 16), tuple(symbols)) for place, symbols in places.items()]


def source_names(symbols: Iterable[str]) -> dict[str, str]:
    """A source name has its template arguments, but no parameters, compiler's suffix or leading underscores."""
    listed = sorted(set(symbols))
    text = "".join(re.sub(r"^_+(?=_[ZR])", "", CLONE.sub("", symbol)) + "\n" for symbol in listed)
    shown = run(["c++filt", "--no-params", "--no-verbose"], text=text).splitlines()
    return {symbol: INCIDENTAL.sub("", name) for symbol, name in zip(listed, shown, strict=True)}


def true_names(functions: list[Function]) -> dict[str, set[str]]:
    """For each symbol, the source names of all those at its place."""
    names = source_names(symbol for function in functions for symbol in function.symbols)
    found: dict[str, set[str]] = defaultdict(set)
    for function in functions:
        for symbol in function.symbols:
            found[symbol].update(names[alias] for alias in function.symbols)
    return found
