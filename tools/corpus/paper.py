"""Gives a corpus's builds in the paper's sentence, so that the two sentences can be compared on the same data."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from corpus.system import CorpusError, run, scratch_beside

# `ebm corpus` holds all that it makes in memory.
FILES_AT_A_TIME = 50


def read_lines(path: Path) -> Iterator[str]:
    with path.open(errors="replace") as lines:
        yield from (line for line in lines if line.strip())


def read_manifest(path: Path) -> list[dict[str, str]]:
    """Each row by the names of its columns, with absolute paths."""
    table = [line.rstrip("\n").split("\t") for line in read_lines(path) if not line.startswith("#")]
    rows = [dict(zip(map(str.lower, table[0]), fields, strict=False)) for fields in table[1:]]
    if not rows or not all(row.get(column) for row in rows for column in ("path", "project", "setting")):
        raise CorpusError(f"{path}: is not a manifest with a path, a project and a setting in each row")
    folder = path.absolute().parent
    return [row | {key: str(folder / row[key]) for key in ("path", "stripped") if row.get(key)} for row in rows]


def format_manifest(rows: Iterable[dict[str, str]], columns: list[str]) -> str:
    table = [columns, *([row.get(column, "") for column in columns] for row in rows)]
    return "".join("\t".join(fields) + "\n" for fields in table)


def build_of(line: str) -> tuple[str, ...]:
    """The project, setting and key. A corpus's first line has none."""
    return tuple(line.split("\t", 4)[1:4])


def paper_lines(ebm: str | Path, corpus: Path, manifest: Path) -> Iterator[str]:
    """`corpus` was made from `manifest`, and may since have lost rows, such as the copies of reserved code."""
    kept = set(map(build_of, read_lines(corpus)))
    missing, used = set(kept), {build[:2] for build in kept}
    files = [row for row in read_manifest(manifest) if (row["project"], row["setting"]) in used]
    with scratch_beside(corpus) as scratch:
        for first in range(0, len(files), FILES_AT_A_TIME):
            part = format_manifest(files[first : first + FILES_AT_A_TIME], ["path", "project", "setting", "split"])
            (scratch / "manifest.tsv").write_text(part)
            run([ebm, "corpus", scratch / "manifest.tsv", "-o", scratch / "part.tsv", "--sentence", "paper"])
            for line in read_lines(scratch / "part.tsv"):
                build = build_of(line)
                if build in (kept if build else missing):
                    missing.discard(build)
                    yield line
    if missing - {()}:
        raise CorpusError(f"{manifest}: lacks {len(missing - {()})} of the corpus's builds; make the corpus again")
