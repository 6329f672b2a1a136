"""Reads symbols from objects, and packs and unpacks static archives, for any CPU."""

from dataclasses import dataclass, field
from pathlib import Path

from corpus.system import attempt, run, scratch_beside


@dataclass
class Definitions:
    symbols: set[str] = field(default_factory=set)
    functions: set[str] = field(default_factory=set)


def read_definitions(path: Path) -> dict[str, Definitions]:
    """What each member of an archive defines. A lone object is the one member ""."""
    members: dict[str, Definitions] = {}
    member = ""
    for line in attempt(["nm", "--defined-only", "--portability", path]).stdout.splitlines():
        if line.endswith("]:"):
            member = line[line.rindex("[") + 1 : -2]
        elif len(words := line.split()) >= 2:
            definitions = members.setdefault(member, Definitions())
            definitions.symbols.add(words[0])
            # Mapping symbols and local labels lie in code too.
            if words[1] in "TtW" and words[0][0] not in "$.":
                definitions.functions.add(words[0])
    return members


def pack(output: Path, objects: list[Path]) -> None:
    with scratch_beside(output) as scratch:
        run(["ar", "qcsD", scratch / output.name, *objects])
        (scratch / output.name).replace(output)


def unpack(archive: Path, folder: Path) -> list[Path]:
    """Extracts the members. Where several share a name, the last one stays."""
    folder.mkdir(parents=True)
    run(["ar", "x", archive], folder)
    return sorted(folder.iterdir())
