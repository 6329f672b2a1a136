"""The command line."""

import argparse
import os
import shutil
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path

from corpus.catalog import load_catalog
from corpus.debian import Apt
from corpus.evaluation import plan_test_libraries
from corpus.layout import Layout
from corpus.manifest import count_rows, write_manifest, write_program_manifest
from corpus.plan import plan
from corpus.recipes import RECIPES
from corpus.reserved import refuse_reserved
from corpus.runner import run_steps
from corpus.sentences import reserved_steps, write_sentences
from corpus.settings import PAPER, VALIDATION, Setting, missing_packages
from corpus.system import CorpusError

CORPUS_FOLDER = "~/.cache/ebm/corpus"
TEST_FOLDER = "~/.cache/ebm/test-libraries"
TOOL_PACKAGES = {"apt-get": "apt", "dpkg-source": "dpkg-dev", "ar": "binutils", "make": "make"}


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="tools/corpus", description="Build ebm's training corpus, or resume it.")
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help=f"output folder (default: {CORPUS_FOLDER}, or {TEST_FOLDER})"
    )
    parser.add_argument(
        "--jobs", type=int, default=os.cpu_count() or 1, metavar="N", help="steps at a time (default: %(default)s)"
    )
    parser.add_argument("--only", nargs="+", default=[], metavar="PROJECT", help="build these projects alone")
    parser.add_argument("--depth", type=int, metavar="N", help="build only the first N settings of what is trained on")
    parser.add_argument("--ebm", type=Path, metavar="PROGRAM", help="end by writing corpus.tsv with this ebm")
    parser.add_argument(
        "--test-libraries", action="store_true", help=f"build the paper's test libraries instead: {', '.join(RECIPES)}"
    )
    parser.add_argument(
        "--openssl-percent", type=int, default=100, metavar="N", help="take a fixed share of OpenSSL's files"
    )
    options = parser.parse_args(arguments)
    if options.jobs < 1:
        parser.error("--jobs must be at least 1")
    if options.depth is not None and options.depth < 2:
        parser.error("--depth must be at least 2")
    if not 1 <= options.openssl_percent <= 100:
        parser.error("--openssl-percent must be from 1 to 100")
    if options.openssl_percent != 100 and not options.test_libraries:
        parser.error("--openssl-percent needs --test-libraries")
    if options.ebm and options.test_libraries:
        parser.error("--ebm is for the training corpus")
    return options


def require_packages(settings: Iterable[Setting], tools: dict[str, str]) -> None:
    missing = missing_packages(settings)
    missing |= {package for tool, package in (TOOL_PACKAGES | tools).items() if not shutil.which(tool)}
    if missing:
        raise CorpusError("Debian packages are missing: apt-get install " + " ".join(sorted(missing)))


def build_corpus(layout: Layout, jobs: int, only: list[str], depth: int | None, ebm: Path | None) -> int:
    """Returns the number of failures."""
    if any(layout.share(library).exists() for library in RECIPES):
        raise CorpusError(f"{layout.root} holds the test libraries; the training corpus needs another folder")
    catalog = load_catalog()
    projects, splits = catalog.projects, catalog.splits
    for name in only:
        refuse_reserved(name)
        if name not in splits:
            raise CorpusError(f"{name} is in none of projects.toml, libraries.toml and families.toml")
    wanted = set(only or splits)
    chosen = [project for project in projects if project.name in wanted]
    settings = {
        setting for project in chosen for setting in project.settings[: depth if project.split == "train" else None]
    }
    require_packages(settings, {"tclsh": "tcl", "llvm-nm": "llvm", "ld.lld": "lld"})

    def update_manifests() -> None:
        groups = {project.group for project in projects if project.group}
        write_program_manifest(layout.program_manifest, layout, groups, VALIDATION, "validation")
        write_manifest(layout, splits, catalog.builds)

    failures = run_steps(plan(layout, catalog, wanted, depth), layout.root, jobs, update_manifests)
    print(f"{layout.manifest}: {count_rows(layout.manifest)} archives")
    if ebm:
        if run_steps(reserved_steps(layout, Apt(layout.apt)), layout.root, jobs, lambda: None):
            raise CorpusError("the reserved packages could not all be fetched, so corpus.tsv was not written")
        print(f"{layout.sentences}: {write_sentences(layout, ebm.absolute())}")
    return failures


def build_test_libraries(layout: Layout, jobs: int, only: list[str], openssl_percent: int) -> int:
    """Returns the number of failures."""
    if layout.program_manifest.exists():
        raise CorpusError(f"{layout.root} holds a training corpus; the test libraries need another folder")
    if unknown := set(only) - RECIPES.keys():
        raise CorpusError(f"{min(unknown)} is not one of the test libraries: {', '.join(RECIPES)}")
    require_packages(PAPER, {"m4": "m4", "perl": "perl"})

    steps = list(plan_test_libraries(layout, [name for name in RECIPES if name in only or not only], openssl_percent))
    update_manifest = partial(write_program_manifest, layout.manifest, layout, RECIPES, PAPER, "test")
    # Planning may have removed programs.
    update_manifest()
    failures = run_steps(steps, layout.root, jobs, update_manifest)
    print(f"{layout.manifest}: {count_rows(layout.manifest)} programs")
    return failures


def main(arguments: list[str] | None = None) -> int:
    options = parse_arguments(arguments)
    folder = options.out or Path(TEST_FOLDER if options.test_libraries else CORPUS_FOLDER)
    layout = Layout(folder.expanduser().resolve())
    try:
        if options.test_libraries:
            failures = build_test_libraries(layout, options.jobs, options.only, options.openssl_percent)
        else:
            failures = build_corpus(layout, options.jobs, options.only, options.depth, options.ebm)
        if failures:
            raise CorpusError(f"{failures} outputs could not be made; a rerun tries them again")
    except (CorpusError, OSError) as error:
        print(f"corpus: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
