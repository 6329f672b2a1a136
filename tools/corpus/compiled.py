"""Builds archives from source projects.

A project's files are selected once, from a native unoptimised build, where every function still has its symbol.
That build is its first archive, and every other setting compiles the selection under the same member names.
"""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from corpus.catalog import Project
from corpus.compiler import compile_object
from corpus.debian import Apt
from corpus.layout import Layout
from corpus.objects import Definitions, pack, read_definitions
from corpus.reserved import vendored_library
from corpus.settings import NATIVE, Setting, training_flags
from corpus.system import CorpusError, run, scratch_beside, stable_hash, write_text

# Past this many, a project of which few files compile is left at what it has.
MOST_SKIPPED = 60
NEVER_WANTED = (".pc/*", "debian/*", "*[tT]est*", "*example*", "*[wW]in32*")
STOCK_HEADERS = Path(__file__).resolve().with_name("include")


def member_name(source: str) -> str:
    return source.rpartition(".")[0].replace("/", "-") + ".o"


@cache
def header_folders(folder: Path) -> list[str]:
    """Those that hold a header, and their parents, for headers that are included by a path."""
    found = {parent for header in folder.rglob("*.h") for parent in header.relative_to(folder).parents[:2]}
    return sorted(map(str, found), key=lambda name: (name.count("/"), name))


def compile_file(
    layout: Layout, project: Project, setting: Setting, source: str, output: Path, extra: Sequence[str] = ()
) -> str | None:
    """Returns the compiler's complaint, or None on success."""
    # Validation objects are linked into position-independent programs.
    flags = training_flags(project.name, setting) if project.split == "train" else ["-fPIE"]
    flags += [f"-I{folder}" for folder in (*project.include, ".", STOCK_HEADERS)]
    if project.finds_headers:
        flags += [f"-idirafter{folder}" for folder in header_folders(layout.source(project.name))]
    flags += [f"-D{define}" for define in ("HAVE_CONFIG_H", *project.defines)]
    try:
        compile_object(output, setting, [*flags, *extra], source, layout.source(project.name))
    except CorpusError as error:
        return str(error)
    return None


def fetch(layout: Layout, apt: Apt, package: str) -> str:
    folder = layout.source(package)
    if not folder.exists():
        with scratch_beside(folder) as scratch:
            run(["dpkg-source", "--no-copy", "-x", apt.download_source(package, scratch), scratch / "tree"])
            (scratch / "tree").replace(folder)
    return "unpacked"


def candidates(folder: Path, project: Project) -> list[str]:
    """The project's files in a fixed but scattered order, so that any prefix samples the whole project."""
    found = {str(path.relative_to(folder)) for pattern in project.sources for path in folder.glob(pattern)}
    excluded = [*project.exclude, *(NEVER_WANTED if project.finds_headers else ())]
    kept = (source for source in found if not any(fnmatchcase(source, pattern) for pattern in excluded))
    return sorted(kept, key=lambda source: stable_hash(project.name, source))


def objection(definitions: Definitions, functions_so_far: set[str]) -> str | None:
    if library := vendored_library(definitions.symbols):
        return f"a copy of {library}, which is reserved"
    if "main" in definitions.functions:
        return "a program"
    if definitions.functions <= functions_so_far:
        return "no new functions"
    return None


def select_files(layout: Layout, apt: Apt, project: Project) -> str:
    fetch(layout, apt, project.name)
    folder = layout.source(project.name)
    if project.configure:
        run(["sh", "-ec", project.configure], folder)
    selected: dict[str, str] = {}
    functions: set[str] = set()
    skipped: list[str] = []
    with scratch_beside(layout.selection(project.name)) as scratch:
        probe = scratch / "probe"
        for source in candidates(folder, project):
            if len(functions) >= project.limit or (len(skipped) > MOST_SKIPPED and len(skipped) > 4 * len(selected)):
                break
            reason = compile_file(layout, project, NATIVE[0], source, probe)
            definitions = Definitions() if reason else read_definitions(probe).get("", Definitions())
            if reason := reason or objection(definitions, functions):
                skipped.append(f"{source}\t{reason}\n")
            elif selected.setdefault(member_name(source), source) == source:
                functions |= definitions.functions
                probe.replace(scratch / member_name(source))
        record_skipped(layout.skipped(project.name, "selection"), skipped)
        if not selected:
            raise CorpusError("no usable source file")
        sources = sorted(selected.values())
        pack(layout.first_archive(project.name), [scratch / member_name(source) for source in sources])
    write_text(layout.selection(project.name), "".join(f"{source}\n" for source in sources))
    return f"{len(selected)} files, {len(functions)} functions, {len(skipped)} files skipped"


def build_archive(layout: Layout, project: Project, setting: Setting) -> str:
    output = layout.archive(project.name, setting.name)
    objects = []
    skipped = []
    with scratch_beside(output) as scratch:
        for source in layout.selection(project.name).read_text().splitlines():
            member = scratch / member_name(source)
            if reason := compile_file(layout, project, setting, source, member):
                skipped.append(f"{source}\t{reason}\n")
            else:
                objects.append(member)
        record_skipped(layout.skipped(project.name, setting.name), skipped)
        # With no objects the archive is empty: a rerun skips it, and the manifest leaves it out.
        pack(output, objects)
    return f"{len(objects)} files, {len(skipped)} skipped"


def record_skipped(path: Path, lines: list[str]) -> None:
    if lines:
        write_text(path, "".join(lines))
    else:
        path.unlink(missing_ok=True)
