"""Lists what exists: the archives for `ebm corpus`, and the programs for `ebm eval`."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from corpus.families import Build
from corpus.layout import Layout
from corpus.programs import program_name
from corpus.settings import Setting
from corpus.system import write_text

EMPTY_ARCHIVE_SIZE = len("!<arch>\n")


def write_manifest(layout: Layout, splits: Mapping[str, str], builds: Iterable[Build] = ()) -> None:
    """Takes each project's split, and leaves out those that are for testing."""
    rows = [
        f"{archive.relative_to(layout.root)}\t{project}\t{archive.stem}\t{split}\n"
        for project, split in sorted(splits.items())
        for archive in sorted(layout.archive(project, "any").parent.glob("*.a"))
        if archive.stat().st_size > EMPTY_ARCHIVE_SIZE and split != "test"
    ]
    rows += [
        f"{layout.build(build).relative_to(layout.root)}\t{build.family}\t{build.setting}\t{splits[build.family]}\n"
        for build in builds
        if layout.build(build).exists() and build.use != "test"
    ]
    write_text(layout.manifest, "path\tproject\tsetting\tsplit\n" + "".join(rows))


def write_program_manifest(
    output: Path, layout: Layout, projects: Iterable[str], settings: Sequence[Setting], split: str
) -> None:
    rows = []
    for project in sorted(projects):
        for setting in settings:
            if (program := layout.program(program_name(project, setting))).exists():
                path = program.relative_to(output.parent)
                rows.append(f"{path}\t{path.with_suffix('.stripped')}\t{project}\t{setting.name}\t{split}\n")
    write_text(output, "path\tstripped\tproject\tsetting\tsplit\n" + "".join(rows))


def count_rows(manifest: Path) -> int:
    return len(manifest.read_text().splitlines()) - 1
