"""Installs a build and a starter into the folder that a package is made of."""

import json
import shutil
from dataclasses import dataclass
from pathlib import Path

from corpus.system import CorpusError, attempt, first_error, run

ROOT = Path(__file__).resolve().parents[2]
SUMMARY = "Names the functions of stripped binaries by finding them in known code"


@dataclass
class Tree:
    prefix: Path
    version: str
    known: list[str]  # the starter's libraries
    glibc: str | None = None  # the oldest that it runs on, once it brings its other libraries

    @property
    def program(self) -> Path:
        return self.prefix / "bin/ebm"

    @property
    def library(self) -> Path:
        """Under its soname, which is a link."""
        return min(self.prefix.glob("lib*/libebm.so.*"))

    @property
    def documents(self) -> Path:
        return self.prefix / "share/doc/ebm"


def python_files() -> dict[str, Path]:
    """The Python package, by the path of each file within site-packages."""
    return {f"ebm/{path.name}": path for path in sorted((ROOT / "python/ebm").glob("*.*"))}


def install(build: Path, starter: Path, scratch: Path) -> Tree:
    prefix = scratch.absolute() / "root/usr"
    run(["cmake", "--install", build, "--prefix", prefix], variables={"DESTDIR": ""})
    program, carried = prefix / "bin/ebm", prefix / "share/ebm/starter.db"
    # This also refuses a starter of another version of ebm, which the package could not search.
    if (trial := attempt([program, "search", starter, program, "--top", "1"])).returncode:
        raise CorpusError(f"the starter is unfit; `make starter` builds one ({first_error(trial.stderr)})")
    carried.parent.mkdir(exist_ok=True)
    carried.unlink(missing_ok=True)
    shutil.copyfile(starter, carried)
    entries = map(json.loads, run([program, "db", "list", carried, "--json"]).splitlines())
    known = sorted({f"{entry['library']} {entry['version'] or ''}".strip() for entry in entries})
    return Tree(prefix, run([program, "--version"]).split()[-1], known)
