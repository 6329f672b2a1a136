"""Reads the committed lists of packages."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from corpus.families import SPLITS, Build, load_builds
from corpus.reserved import refuse_reserved
from corpus.settings import SCHEDULES, VALIDATION, Setting
from corpus.system import CorpusError


@dataclass(frozen=True)
class Project:
    """A Debian source package. docs/training/corpus.md explains the fields."""

    name: str
    split: str
    settings: tuple[Setting, ...]
    sources: list[str]
    exclude: list[str]
    include: list[str]
    defines: list[str]
    configure: str
    limit: int
    finds_headers: bool
    group: str


@dataclass(frozen=True)
class Library:
    """A Debian binary package that holds static archives. Its name is that of its source package."""

    name: str
    package: str
    archives: list[str]


PROJECT_KEYS = {"split", "sources", "exclude", "include", "defines", "configure", "limit", "group", "builds"}
DEFAULT_LIMIT = 1000


def load_projects(path: Path) -> list[Project]:
    projects: list[Project] = []
    for name, entry in tomllib.loads(path.read_text()).items():
        refuse_reserved(name)
        if unknown := entry.keys() - PROJECT_KEYS:
            raise CorpusError(f"{path}: {name} has the unknown key {min(unknown)}")
        split, group = entry.get("split", "train"), entry.get("group", "")
        if (split, bool(group)) not in {("train", False), ("test", False), ("validation", True)}:
            raise CorpusError(f'{path}: {name} needs split "train" or "test", or split "validation" with a group')
        builds = entry.get("builds", "full")
        if builds not in SCHEDULES:
            raise CorpusError(f"{path}: the builds of {name} are none of {', '.join(SCHEDULES)}")
        turn = sum(project.split == "train" for project in projects)
        settings = {"train": tuple(map(Setting.parse, SCHEDULES[builds](turn))), "validation": VALIDATION}
        projects.append(
            Project(
                name=name,
                split=split,
                settings=settings.get(split, ()),
                sources=entry.get("sources", ["**/*.c"]),
                exclude=entry.get("exclude", []),
                include=entry.get("include", []),
                defines=entry.get("defines", []),
                configure=entry.get("configure", ""),
                limit=entry.get("limit", DEFAULT_LIMIT),
                finds_headers=builds != "full",
                group=group,
            )
        )
    return projects


def load_libraries(path: Path, projects: list[Project]) -> list[Library]:
    libraries = []
    for name, entry in tomllib.loads(path.read_text()).items():
        refuse_reserved(name)
        # A second build under another name would leak a validation project, or pair a function against itself.
        if any(project.name == name for project in projects):
            raise CorpusError(f"{path}: {name} is already built from source")
        libraries.append(Library(name, entry["package"], entry.get("archives", ["*.a"])))
    return libraries


@dataclass(frozen=True)
class Catalog:
    projects: list[Project]
    libraries: list[Library]
    builds: list[Build]
    splits: dict[str, str]


def load_catalog(folder: Path = Path(__file__).parent) -> Catalog:
    projects = load_projects(folder / "projects.toml")
    libraries = load_libraries(folder / "libraries.toml", projects)
    builds = load_builds(folder / "families.toml")
    splits = {project.name: project.split for project in projects} | {library.name: "train" for library in libraries}
    for build in builds:
        if splits.setdefault(build.family, SPLITS[build.use]) != SPLITS[build.use]:
            raise CorpusError(f"the family {build.family} is in another split than the project of that name")
    return Catalog(projects, libraries, builds, splits)
