"""Fetches the binaries of the security updates in updates.toml. Whatever is already there is kept.

Each update gets a folder with `amd64-vulnerable`, `arm64-fixed` and so on, and `trixie-1.2-3-armhf-fixed` for a build
from another release. A package that the mirror no longer has is left out.
"""

import os
import re
import shutil
import sys
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.insert(0, str(ROOT / "tools"))

from corpus.debian import Apt, Repository, find_mirror  # noqa: E402
from corpus.system import CorpusError, run, scratch_beside  # noqa: E402

FOLDER = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "ebm/updates"
FETCHED = FOLDER / "fetched"
SIDES = ("vulnerable", "fixed")
# Each fix is learned from the first.
CPUS = {
    "bullseye": ("amd64", "arm64", "i386"),
    "bookworm": ("amd64", "arm64", "armhf", "i386", "ppc64el"),
    "trixie": ("amd64", "arm64", "armhf", "i386", "ppc64el", "riscv64"),
}
CPUS_OF_OTHERS = ("amd64", "arm64", "i386")


@dataclass(frozen=True)
class Build:
    path: Path
    release: str
    package: str
    version: str  # of the source package
    cpu: str
    pattern: str
    truth: str


@dataclass(frozen=True)
class Update:
    name: str  # its release, a hyphen, and its source package
    left_out: bool
    functions: tuple[str, ...]
    builds: tuple[Build, ...]  # the first two are the vulnerable and the fixed one for amd64


def load_updates() -> Iterator[Update]:
    for name, each in tomllib.loads(Path(__file__).with_name("updates.toml").read_text()).items():
        release, folder = name.partition("-")[0], FOLDER / "files" / name
        builds = [
            Build(folder / f"{cpu}-{side}", release, each["package"], each[side], cpu, each["file"], side)
            for cpu in CPUS[release]
            for side in SIDES
        ]
        builds += [
            Build(folder / f"{other}-{version}-{cpu}-{truth}", other, package, version, cpu, each["file"], truth)
            for other, package, version, truth in each.get("others", ())
            for cpu in CPUS_OF_OTHERS
        ]
        yield Update(name, each.get("left_out", False), tuple(each.get("functions", ())), tuple(builds))


def binary_versions(apt: Apt, cpu: str) -> dict[tuple[str, str], str]:
    """By package and source version. A package that was only compiled again has a version of its own."""
    apt.prepare()
    pattern = r"^Package: (\S+)\n(?:Source: \S+(?: \((\S+)\))?\n)?Version: (\S+)"
    return {
        (package, source_version or version): version
        for listing in apt.folder.glob(f"lists/*_binary-{cpu}_Packages")
        for package, source_version, version in re.findall(pattern, listing.read_text(), re.MULTILINE)
    }


def unpack(package: Path, builds: list[Build]) -> None:
    if not package.exists():
        raise CorpusError("the mirror lacks it")
    with scratch_beside(builds[0].path) as scratch:
        run(["dpkg-deb", "-x", package, scratch / "tree"])
        for build in builds:
            found = [path for path in scratch.rglob(build.pattern) if path.is_file() and not path.is_symlink()]
            if not found:
                raise CorpusError(f"it holds no {build.pattern}")
            build.path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(max(found, key=lambda path: path.stat().st_size), scratch / "whole")
            (scratch / "whole").rename(build.path)


def fetch(release: str, cpu: str, builds: list[Build]) -> None:
    security = Repository(f"{release}-security", find_mirror("bookworm-security"), kinds=("deb",))
    for repository in (Repository(release, kinds=("deb",)), security):
        apt = Apt(FOLDER / "apt" / repository.release, CPUS[release], repository)
        versions = binary_versions(apt, cpu)
        wanted = defaultdict(list)
        for build in builds:
            if not build.path.exists() and (version := versions.get((build.package, build.version))):
                wanted[build.package, version].append(build)
        with scratch_beside(FETCHED) as scratch:
            # apt takes longer to start than to fetch a package, and goes on after one that fails.
            with suppress(CorpusError):
                apt.get(["download", *map("=".join, wanted)], cpu, scratch)
            for (package, version), some in wanted.items():
                try:
                    unpack(scratch / f"{package}_{version.replace(':', '%3a')}_{cpu}.deb", some)
                except CorpusError as error:
                    print(f"left out {package} {version} for {cpu}: {error}", file=sys.stderr)


def main() -> None:
    builds = [build for update in load_updates() for build in update.builds]
    for release, cpus in CPUS.items():
        for cpu in cpus:
            if some := [b for b in builds if (b.release, b.cpu) == (release, cpu) and not b.path.exists()]:
                fetch(release, cpu, some)
    FETCHED.touch()
    print(f"{sum(build.path.exists() for build in builds)} of {len(builds)} files are in {FOLDER / 'files'}")


if __name__ == "__main__":
    main()
