"""The results. Each record has the fields of a command's JSON line, with integers for its hex strings.

A field that a line may lack has a default. A new field of a line needs only a line here.
"""

from dataclasses import dataclass
from typing import Literal, TypeVar, dataclass_transform

_Record = TypeVar("_Record")


@dataclass_transform(kw_only_default=True)
def _record(kind: type[_Record]) -> type[_Record]:
    return dataclass(frozen=True, kw_only=True, slots=True)(kind)


@_record
class Function:
    address: int
    member: str | None = None
    size: int
    name: str | None
    blocks: int
    strings: tuple[str, ...]
    imports: tuple[str, ...]
    constants: tuple[int, ...]
    sentence: str | None = None


@_record
class Source:
    """One place where a known function occurs."""

    library: str
    version: str | None
    file: str
    reference_address: int
    reference_member: str | None = None


@_record
class Hit:
    """A known function that one of the target's may be."""

    name: str | None
    confidence: float
    similarity: float | None = None
    origin: Literal["file", "match", "inferred"] | None = None
    library: str | None = None
    version: str | None = None
    file: str | None = None
    reference_address: int | None = None
    reference_member: str | None = None
    sources: tuple[Source, ...] = ()


@_record
class Neighbour:
    address: int
    member: str | None = None
    name: str
    relation: Literal["callee", "caller", "adjacent"]


@_record
class Explanation:
    """What a function has in common with the known one that it is named after."""

    strings: tuple[str, ...]
    imports: tuple[str, ...]
    constants: tuple[int, ...]
    neighbours: tuple[Neighbour, ...]
    anchors: int
    shared_anchors: int
    runner_up: Hit | None


@_record
class Match(Hit):
    """A function of the target, and the name that it is given."""

    name: str
    address: int
    member: str | None = None
    alternatives: tuple[str, ...]
    inlined: tuple[str, ...]
    prototype: str | None
    source_file: str | None
    comment: str | None = None
    explanation: Explanation | None = None


@_record
class Variable:
    """A variable or table of the target, and the name that it is given."""

    address: int
    member: str | None = None
    name: str
    size: int | None
    declaration: str | None
    confidence: float
    library: str | None = None
    version: str | None = None


@_record
class Candidates:
    """A function of the target, and its best hits."""

    address: int
    member: str | None = None
    matches: tuple[Hit, ...]


@_record
class Instruction:
    address: int
    text: str
    note: str | None


@_record
class Difference:
    old: Instruction | None
    new: Instruction | None


@_record
class Change:
    status: Literal["changed", "added", "removed", "same"]
    old_address: int | None
    new_address: int | None
    name: str | None
    old_member: str | None = None
    new_member: str | None = None
    score: float | None = None
    new_checks: int = 0
    new_calls: int = 0
    new_strings: int = 0
    folded: tuple[str, ...] = ()
    differences: tuple[Difference, ...] = ()


@_record
class Finding:
    """What one file shows of one function that a fix changed. A gate should follow `file_verdict`."""

    file: str
    slice: str | None = None
    fix: str | None
    file_verdict: Literal["vulnerable", "fixed", "undetermined", "absent"]
    file_reason: str
    address: int | None
    member: str | None = None
    name: str | None
    verdict: Literal["vulnerable", "fixed", "undetermined"]
    reason: str
    presence: Literal["found", "absent", "missed", "unread"]
    inlined: bool
    reference_address: int
    vulnerable_evidence: float
    fixed_evidence: float


@_record
class VersionScore:
    version: str | None
    best: bool
    functions: int
    identical: int
    conflicts: int


@_record
class ComponentMatch:
    address: int
    member: str | None = None
    name: str | None
    confidence: float


@_record
class Component:
    """A library that a file holds. If `unread` is set, it stands for something that could not be read instead."""

    file: str
    slice: str | None = None
    library: str
    version: str | None
    coverage: float
    confidence: float
    version_fit: Literal["exact", "consistent", "ambiguous", "poor", "stated", "unproven"]
    version_string: str | None
    within: str | None
    version_after: str | None
    version_before: str | None
    cpe: str | None
    purl: str | None
    lookalikes: tuple[str, ...]
    functions: int
    library_functions: int
    evidence: dict[str, int]
    versions: tuple[VersionScore, ...]
    strings: tuple[str, ...]
    matches: tuple[ComponentMatch, ...]
    unread: str | None = None


@_record
class Entry:
    """An indexed file."""

    library: str
    version: str | None
    file: str
    functions: int
    cpe: str | None = None
    purl: str | None = None


@_record
class Library:
    """An indexed version of a library."""

    library: str
    version: str | None
    files: int
    functions: int


@_record
class Added:
    """The files that were added, were there already and were skipped, and the functions of the first."""

    added: int
    present: int
    skipped: int
    functions: int
