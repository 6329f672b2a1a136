"""Lists the steps that make a corpus, in the order that makes a partial corpus most useful."""

from collections.abc import Iterator
from functools import partial
from itertools import zip_longest

from corpus.catalog import Catalog, Library, Project
from corpus.compiled import build_archive, select_files
from corpus.debian import CPUS, Apt
from corpus.independent import family_steps
from corpus.layout import Layout
from corpus.prebuilt import fetch_archive, setting_name
from corpus.programs import STATIC_CPUS, link_program, program_name
from corpus.runner import Step
from corpus.settings import VALIDATION
from corpus.system import stable_hash


def source_steps(layout: Layout, apt: Apt, projects: list[Project], depth: int | None = None) -> Iterator[Step]:
    for project in projects:
        yield Step(layout.selection(project.name), partial(select_files, layout, apt, project))
    # Every project gets its first setting before any gets its second.
    for settings in zip_longest(*(project.settings[:depth] for project in projects)):
        for project, setting in zip(projects, settings, strict=True):
            if setting:
                action = partial(build_archive, layout, project, setting)
                yield Step(layout.archive(project.name, setting.name), action, (layout.selection(project.name),))


def program_steps(layout: Layout, group: str, members: list[str]) -> Iterator[Step]:
    for setting in VALIDATION:
        archives = tuple(layout.archive(member, setting.name) for member in members)
        for static in (False, True) if setting.cpu in STATIC_CPUS else (False,):
            output = layout.program(program_name(group, setting, static))
            yield Step(output, partial(link_program, output, layout, members, setting, static), archives)


def library_steps(layout: Layout, apt: Apt, library: Library, depth: int | None) -> Iterator[Step]:
    first, *others = CPUS
    others.sort(key=lambda architecture: stable_hash(library.name, architecture))
    for architecture in [first, *others][:depth]:
        output = layout.archive(library.name, setting_name(architecture))
        yield Step(output, partial(fetch_archive, layout, apt, library, architecture))


def plan(layout: Layout, catalog: Catalog, wanted: set[str], depth: int | None) -> Iterator[Step]:
    """Every step comes after those that make what it needs. `depth` limits the settings of what is trained on."""
    projects = catalog.projects
    apt = Apt(layout.apt)
    chosen = [project for project in projects if project.name in wanted]
    yield from source_steps(layout, apt, [project for project in chosen if project.split == "validation"])
    for group in sorted({project.group for project in chosen if project.group}):
        members = [project.name for project in projects if project.group == group]
        if wanted.issuperset(members):
            yield from program_steps(layout, group, members)
    yield from family_steps(layout, apt, [build for build in catalog.builds if build.family in wanted], projects)
    for library in catalog.libraries:
        if library.name in wanted:
            yield from library_steps(layout, apt, library, depth)
    yield from source_steps(layout, apt, [project for project in chosen if project.split == "train"], depth)
