"""Downloads, unpacks and compiles a package, and keeps its listed files in the cache."""

import os
import shutil
import tempfile
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from corpus.conda import unpack_conda
from corpus.debian import Apt, Repository
from corpus.system import CorpusError, attempt, first_error, run, write_text
from starter.catalog import Package, debian_purl, upstream_version
from starter.declarations import compile_declarations

DECLARATIONS = "declarations.o"


@dataclass(frozen=True)
class Build:
    """A package's files, relative to their folder in the cache, their upstream version, and any debug file or purl."""

    version: str
    files: list[str]
    declarations: str | None
    purl: str


def choose_files(tree: Path, patterns: tuple[str, ...]) -> list[Path]:
    """The files whose paths end in a pattern, less links and linker scripts, which only stand for other files."""

    def is_binary(path: Path) -> bool:
        if path.is_symlink() or not path.is_file():
            return False
        with path.open("rb") as file:
            return not file.read(8).startswith((b"/*", b"GROUP", b"INPUT"))

    paths = sorted(tree.rglob("*"))
    return [path for path in paths if any(path.match(pattern) for pattern in patterns) and is_binary(path)]


class Fetcher:
    """Fills `kept` with a folder for each package, which is whole or absent. All else goes under `work`."""

    def __init__(self, kept: Path, work: Path, repository: Repository, jobs: int) -> None:
        self.kept = kept
        self.work = work
        self.repository = repository
        self.jobs = jobs
        self.apts: dict[str, Apt] = {}
        self.apt_failures: dict[str, str] = {}
        self.apt_locks: dict[str, threading.Lock] = {}

    def get(self, package: Package) -> Build:
        folder = self.kept / package.key
        if not folder.exists():
            self.fetch(package, folder)
        files = sorted(str(path.relative_to(self.kept)) for path in folder.glob("*/**/*") if path.is_file())
        declarations = f"{package.key}/{DECLARATIONS}" if (folder / DECLARATIONS).exists() else None
        purl = package.purl or ((folder / "purl").read_text() if package.kind == "debian" else "")
        return Build((folder / "version").read_text(), files, declarations, purl)

    def fetch(self, package: Package, folder: Path) -> None:
        unpack = {"debian": self.unpack_debian, "source": self.compile_source, "conda": self.unpack_conda}
        with tempfile.TemporaryDirectory(dir=self.work) as name:
            tree = Path(name) / "tree"
            (Path(name) / "whole").mkdir()
            version = unpack[package.kind](package, tree)
            files = choose_files(tree, package.files)
            if not files:
                raise CorpusError(f"it holds none of {' '.join(package.files)}")
            # With the package's own version in each path, the index tells which build it holds.
            home = Path(name) / "whole" / version.rpartition(":")[2]
            common = os.path.commonpath([path.parent for path in files])
            for path in files:
                copy = home / path.relative_to(common)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
            headers = tree / "installed" if package.kind == "source" else tree
            compile_declarations(home.parent / DECLARATIONS, headers, files)
            write_text(home.parent / "version", package.version or upstream_version(version))
            self.kept.mkdir(exist_ok=True)
            home.parent.replace(folder)

    def apt(self, package: Package) -> Apt:
        """There is one for each package list, so a list that the mirror lacks costs only its own packages."""
        name = f"{package.release}-{package.architecture}-{package.kind}"
        with self.apt_locks.setdefault(name, threading.Lock()):
            if name not in self.apts and name not in self.apt_failures:
                kinds = ("deb-src",) if package.kind == "source" else ("deb",)
                repository = replace(self.repository, release=package.release, kinds=kinds)
                apt = Apt(self.work / name, [package.architecture], repository)
                try:
                    # This builds apt's cache, which the downloads would otherwise all build at once.
                    apt.get(["check", "-oDebug::NoLocking=true"], package.architecture, self.work)
                    self.apts[name] = apt
                except CorpusError as error:
                    self.apt_failures[name] = str(error)
        if name in self.apt_failures:
            raise CorpusError(self.apt_failures[name])
        return self.apts[name]

    def unpack_debian(self, package: Package, tree: Path) -> str:
        archive = self.apt(package).download_binary(package.name, package.architecture, tree.parent)
        run(["dpkg-deb", "--extract", archive, tree])
        write_text(tree.parent / "whole/purl", debian_purl(run(["dpkg-deb", "--field", archive]), package.release))
        return run(["dpkg-deb", "--field", archive, "Version"]).strip()

    def compile_source(self, package: Package, tree: Path) -> str:
        for tool in ("dpkg-source", f"{package.target}-gcc"):
            if not shutil.which(tool):
                raise CorpusError(f"{tool} is not installed; tools/install-packages adds it")
        description = self.apt(package).download_source(package.name, tree.parent)
        run(["dpkg-source", "--no-copy", "--extract", description, tree])
        # The caller's CFLAGS, and the variables of the make that runs us, must not reach the package's makefiles.
        settings = [f"PATH={os.environ['PATH']}", f"CROSS={package.target}-", f"JOBS={self.jobs}"]
        result = attempt(["env", "-i", *settings, "sh", "-ec", package.recipe], tree)
        if result.returncode != 0:
            raise CorpusError(f"its recipe failed: {first_error(result.stderr)}")
        return description.stem.partition("_")[2]

    def unpack_conda(self, package: Package, tree: Path) -> str:
        unpack_conda(tree, f"{package.name}=={package.version}", self.work / "conda")
        return package.version
