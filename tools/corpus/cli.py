"""The command line."""

import argparse
import os
import shutil
import sys
from functools import partial
from pathlib import Path

from corpus.catalog import Project, load_libraries, load_projects
from corpus.layout import Layout
from corpus.manifest import write_manifest
from corpus.plan import plan
from corpus.reserved import refuse_reserved
from corpus.runner import run_steps
from corpus.settings import missing_packages
from corpus.system import CorpusError

TOOL_PACKAGES = {"apt-get": "apt", "dpkg-source": "dpkg-dev", "ar": "binutils", "make": "make", "tclsh": "tcl"}


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/corpus", description="Build ebm's training corpus, or resume it.")
    parser.add_argument(
        "--out", type=Path, default="~/.cache/ebm/corpus", metavar="DIR", help="output folder (default: %(default)s)"
    )
    parser.add_argument(
        "--jobs", type=int, default=os.cpu_count() or 1, metavar="N", help="steps at a time (default: %(default)s)"
    )
    parser.add_argument("--only", nargs="+", default=[], metavar="PROJECT", help="build these projects alone")
    options = parser.parse_args(arguments)
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    return options


def require_packages(projects: list[Project]) -> None:
    missing = missing_packages({setting for project in projects for setting in project.settings})
    missing |= {package for tool, package in TOOL_PACKAGES.items() if not shutil.which(tool)}
    if missing:
        raise CorpusError("Debian packages are missing: apt-get install " + " ".join(sorted(missing)))


def build(layout: Layout, jobs: int, only: list[str]) -> int:
    projects = load_projects(Path(__file__).with_name("projects.toml"))
    libraries = load_libraries(Path(__file__).with_name("libraries.toml"), projects)
    splits = {project.name: project.split for project in projects} | {library.name: "train" for library in libraries}
    for name in only:
        refuse_reserved(name)
        if name not in splits:
            raise CorpusError(f"{name} is in neither projects.toml nor libraries.toml")
    wanted = set(only or splits)
    require_packages([project for project in projects if project.name in wanted])

    update_manifest = partial(write_manifest, layout, splits)
    failures = run_steps(plan(layout, projects, libraries, wanted), layout.root, jobs, update_manifest)
    print(f"{layout.manifest}: {update_manifest()} archives")
    if failures:
        raise CorpusError(f"{failures} outputs could not be made; a rerun tries them again")
    return 0


def main(arguments: list[str] | None = None) -> int:
    options = parse_arguments(arguments)
    try:
        return build(Layout(options.out.expanduser().resolve()), options.jobs, options.only)
    except (CorpusError, OSError) as error:
        print(f"corpus: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
