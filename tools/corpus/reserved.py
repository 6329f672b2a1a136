"""Keeps the code that ebm is evaluated on out of the corpus."""

import re
import tomllib
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from corpus.system import CorpusError

RESERVED = tomllib.loads(Path(__file__).with_name("reserved.toml").read_text())
PATTERNS = {str(library): re.compile("|".join(starts)) for library, starts in RESERVED["symbols"].items()}


def is_compared(package: str) -> bool:
    return any(fnmatchcase(package, pattern) for pattern in RESERVED["packages"])


def is_reserved(package: str) -> bool:
    return is_compared(package) or any(fnmatchcase(package, pattern) for pattern in RESERVED["uncompared"])


def refuse_reserved(package: str) -> None:
    if is_reserved(package):
        raise CorpusError(f"{package} is reserved for evaluation (see reserved.toml)")


def vendored_library(defined_symbols: Iterable[str]) -> str | None:
    """The reserved library that an object with these definitions is a copy of, if any."""
    for symbol in defined_symbols:
        for library, pattern in PATTERNS.items():
            if pattern.match(symbol):
                return library
    return None
