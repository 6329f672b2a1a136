"""Lists the archives that exist, for `ebm train`."""

from collections.abc import Mapping

from corpus.layout import Layout
from corpus.system import write_text

EMPTY_ARCHIVE_SIZE = len("!<arch>\n")


def write_manifest(layout: Layout, splits: Mapping[str, str]) -> int:
    """Takes each project's split, and returns the number of archives."""
    rows = [
        f"{archive.relative_to(layout.root)}\t{project}\t{archive.stem}\t{split}\n"
        for project, split in sorted(splits.items())
        for archive in sorted(layout.archive(project, "any").parent.glob("*.a"))
        if archive.stat().st_size > EMPTY_ARCHIVE_SIZE
    ]
    write_text(layout.manifest, "path\tproject\tsetting\tsplit\n" + "".join(rows))
    return len(rows)
