"""Measures `identify`, and fits its confidence."""

import argparse
import hashlib
import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path[:1] = [str(ROOT / "bench"), str(ROOT / "tools")]

import identify  # noqa: E402
from corpus.system import CorpusError  # noqa: E402
from identify import fit, installed, presence, versions  # noqa: E402
from identify.files import ARCHITECTURES, Files  # noqa: E402

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ebm"
PARTS = ["libraries", "versions", "installed"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/identify", description=identify.__doc__)
    parser.add_argument("--ebm", type=Path, default=ROOT / "build/ebm")
    parser.add_argument("--out", type=Path, default=CACHE / "identify", help="for packages, indexes and answers")
    parser.add_argument("--corpus", type=Path, default=CACHE / "corpus", help="its validation programs are used too")
    parser.add_argument("--starter", type=Path, default=ROOT / "build/starter.db")
    parser.add_argument("--only", choices=PARTS, help="measure one part; the last needs the starter")
    parser.add_argument(
        "--fit", action="store_true", help="measure the libraries, and write src/jobs/identify/fitted.inc"
    )
    return parser.parse_args()


def report_libraries(cases: list[presence.Case], runner: presence.Runner, write: bool) -> None:
    print("Libraries, by this build")
    presence.report(cases, lambda case: case.confidence)
    fitted = {half: fit.fit([case for case in cases if case.half != half]) for half in {case.half for case in cases}}
    print("Libraries, with the confidence fitted on the other half of them")
    presence.report(cases, lambda case: fit.predict(fitted[case.half], case))
    if write:
        (ROOT / "src/jobs/identify/fitted.inc").write_text(fit.source(fit.fit(cases), cases, runner.model_hash()))


def main() -> None:
    arguments = parse_arguments()
    files = Files(arguments.out.resolve())
    # Answers are kept for each build of the library.
    build = hashlib.sha256(arguments.ebm.with_name("libebm.so").read_bytes()).hexdigest()[:12]
    runner = presence.Runner(arguments.ebm.resolve(), files.folder / "runs" / build)
    parts = ["libraries"] if arguments.fit else [arguments.only] if arguments.only else PARTS
    for architecture in ARCHITECTURES if {"libraries", "versions"} & set(parts) else []:
        files.fetch_debian(architecture)
    if "libraries" in parts:
        report_libraries(presence.measure(files, runner, arguments.corpus.resolve()), runner, arguments.fit)
    if "versions" in parts:
        print("Versions")
        versions.report(versions.measure(files, runner))
    if "installed" in parts:
        installed.report(runner.ebm, arguments.starter)


try:
    main()
except (CorpusError, FileNotFoundError) as error:
    sys.exit(f"bench/identify: {error}")
