"""Applies what ebm found. It replaces only a tool's defaults, and what an earlier run set."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable
from functools import partial
from operator import add
from typing import Any, NamedTuple
from urllib.parse import unquote

SAMPLE_SIZE = 256


class Row(NamedTuple):
    offset: int
    mode: str  # t for Thumb, a for ARM, - for other code, v for a variable, and h for a line of types
    code: bytes  # the function's first bytes, or none if loading may change them
    name: str
    demangled: str
    declaration: str
    note: str  # its first line is the tag


def read_row(line: str) -> Row:
    offset, mode, code, *texts = line.split()
    return Row(int(offset, 16), mode, bytes.fromhex(code.strip("-")), *(unquote(text.strip("+")) for text in texts))


def placements(database: Any, base: int | None) -> list[Callable[[int], int]]:
    """An object has no base, so its offsets are into the file. A raw image has none but its address."""
    if base is None:
        return [database.address_of_file_offset]
    return [partial(add, start) for start in (database.image_base(), base, database.lowest_address())]


def fits(database: Any, place: Callable[[int], int], row: Row) -> bool:
    try:
        address = place(row.offset)
        return not row.code or bool(database.read(address, len(row.code)) == row.code)
    except Exception:  # it is outside memory
        return False


class Run:
    """The database keeps a record of what each run set, as the tool then showed it. What differs is the analyst's."""

    def __init__(self, database: Any, place: Callable[[int], int]) -> None:
        self.database, self.place = database, place
        self.base = database.lowest_address()
        self.records: dict[int, dict[str, str]] = {
            self.base + int(offset): record for offset, record in json.loads(database.load() or "{}").items()
        }
        self.typed: list[int] = []

    def is_ours(self, address: int, field: str) -> bool:
        return getattr(self.database, field)(address) in ("", self.records.get(address, {}).get(field))

    def set_note(self, address: int, note: str) -> None:
        """The analyst's part of a comment stays."""
        record = self.records.setdefault(address, {})
        own = self.database.comment(address).replace(record.get("note", ""), "").strip()
        self.database.set_comment(address, f"{own}\n{note}".strip())
        self.database.set_tag(address, note.partition("\n")[0])
        record["note"] = note

    def set_type(self, address: int, declaration: str) -> None:
        if not self.is_ours(address, "type") or not (declaration or self.database.type(address)):
            return
        try:
            self.database.set_type(address, declaration)
            self.typed.append(address)
        except Exception as problem:
            print(f"ebm: left out the type {declaration!a}: {problem}")

    def take_back(self, rows: list[Row]) -> None:
        """Frees each name of an earlier run that now belongs elsewhere."""
        names = {row.name for row in rows}
        staying = {(self.place(row.offset), row.name) for row in rows if fits(self.database, self.place, row)}
        for address, record in self.records.items():
            if (
                record.get("given") in names
                and (address, record["given"]) not in staying
                and self.is_ours(address, "name")
            ):
                self.database.clear_name(address)
                self.set_type(address, "")
                self.set_note(address, "")
                del record["given"]

    def apply(self, row: Row) -> str:
        if not fits(self.database, self.place, row):
            raise ValueError("the code is not what was matched")
        address = self.place(row.offset)
        is_ours = self.is_ours(address, "name")
        if not is_ours and self.database.name(address) != row.name:
            return "kept"
        is_whole = row.mode == "v" or self.database.make_function(address, row.mode)
        if is_ours:
            self.database.set_name(address, row)
            self.records.setdefault(address, {}).update(given=row.name, name=self.database.name(address))
        if is_whole:
            self.set_type(address, row.declaration)
        self.set_note(address, row.note)
        return "kept" if not is_ours else "named" if is_whole else "labelled"

    def attempt(self, row: Row) -> str:
        try:
            return self.apply(row)
        except Exception as problem:
            print(f"ebm: skipped {row.name!a}: {problem}")
            return "skipped"

    def finish(self) -> None:
        self.database.wait()
        for address in self.typed:
            self.records[address]["type"] = self.database.type(address)
        self.database.save(json.dumps({address - self.base: record for address, record in self.records.items()}))


def give_names(database: Any, base: int | None, table: str) -> None:
    lines = [read_row(line) for line in table.splitlines()]
    rows = [row for row in lines if row.mode != "h"]
    sample = [row for row in rows[:: 1 + len(rows) // SAMPLE_SIZE] if row.code]
    scores = {place: sum(fits(database, place, row) for row in sample) for place in placements(database, base)}
    best = max(scores, key=lambda place: scores[place])
    if scores[best] * 4 < len(sample) * 3:
        print("ebm: named nothing, as this is not the code that was matched")
        return
    run = Run(database, best)
    try:
        if len(rows) < len(lines):
            database.define_types("".join(row.declaration + "\n" for row in lines if row.mode == "h"))
        run.take_back(rows)
        done = Counter(run.attempt(row) for row in rows)
    finally:
        run.finish()
    print(f"ebm: named {done['named']}, kept {done['kept']}, skipped {done['skipped']}")
    if done["labelled"]:
        print(f"ebm: only labelled {done['labelled']}, where the tool makes no function")
