"""Downloads Debian packages with an apt state of its own, leaving the machine's untouched."""

import re
import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from corpus.system import CorpusError, run, write_text

RELEASE = "bookworm"
RELEASES = ("bullseye", RELEASE, "trixie")
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

# Debian's architectures, and the CPU that each one's code is for.
CPUS = {
    "amd64": "x86_64",
    "i386": "x86",
    "arm64": "arm64",
    "armhf": "thumb",
    "armel": "arm",
    "mipsel": "mipsel",
    "mips64el": "mips64el",
    "ppc64el": "ppc64le",
}


def find_mirror(release: str) -> str:
    """The machine's mirror for the release, or else its mirror for another, since a mirror serves several."""
    targets = run(["apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(COMPONENT) $(REPO_URI)"])
    for known in (release, *RELEASES):
        for line in targets.splitlines():
            if line.startswith(f"{known} main "):
                return line.split()[2]
    raise CorpusError(f"this machine's apt sources do not include Debian {release} main")


@dataclass(frozen=True)
class Repository:
    """Where packages come from, and the keys that must have signed them. With no mirror, it is the machine's."""

    release: str = RELEASE
    mirror: str | None = None
    keyring: Path = KEYRING
    kinds: tuple[str, ...] = ("deb", "deb-src")

    def sources_list(self) -> str:
        mirror = self.mirror or find_mirror(self.release)
        return "".join(f"{kind} [signed-by={self.keyring}] {mirror} {self.release} main\n" for kind in self.kinds)


class Apt:
    """Fetches its package lists on first use, so a finished corpus needs no network."""

    def __init__(self, folder: Path, architectures: Iterable[str] = CPUS, repository: Repository | None = None) -> None:
        self.folder = folder
        self.repository = repository or Repository()
        self.architectures = ",".join(architectures)
        self.configuration = folder / "apt.conf"
        self.updated = folder / "updated"
        self.lock = threading.Lock()

    def download_source(self, package: str, folder: Path) -> Path:
        self.get(["source", "--download-only", "--only-source", package], "amd64", folder)
        return next(folder.glob("*.dsc"))

    def download_binary(self, package: str, architecture: str, folder: Path) -> Path:
        self.get(["download", package], architecture, folder)
        return next(folder.glob("*.deb"))

    def binary_packages(self, architecture: str) -> Iterator[tuple[str, str]]:
        """Each package with code for the architecture, and its source package."""
        self.prepare()
        for listing in self.folder.glob(f"lists/*_binary-{architecture}_Packages"):
            for stanza in listing.read_text().split("\n\n"):
                fields = dict(re.findall(r"^(Package|Source|Architecture): (\S+)", stanza, re.MULTILINE))
                if fields.get("Architecture") == architecture:
                    yield fields["Package"], fields.get("Source", fields["Package"])

    def prepare(self) -> None:
        with self.lock:
            if not self.updated.exists():
                self.update()

    def show(self, package: str, architecture: str) -> str:
        """Its record in the package list."""
        return self.get(["show", "--no-all-versions", package], architecture, self.folder, "apt-cache")

    def get(self, arguments: list[str], architecture: str, folder: Path, program: str = "apt-get") -> str:
        self.prepare()
        # A cache for each architecture: with all in one, apt takes ten times as long to start.
        view = [f"-oAPT::Architecture={architecture}", f"-oAPT::Architectures={architecture}"]
        view.append(f"-oDir::Cache::pkgcache={architecture}.bin")
        return run([program, "-c", self.configuration, *view, *arguments], folder)

    def update(self) -> None:
        for name in ("lists/partial", "cache/archives/partial", "empty"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        write_text(self.folder / "sources.list", self.repository.sources_list())
        write_text(self.folder / "status", "")
        options = {
            "Dir::Etc::SourceList": self.folder / "sources.list",
            "Dir::Etc::SourceParts": self.folder / "empty",
            "Dir::State::Lists": self.folder / "lists",
            "Dir::State::status": self.folder / "status",
            "Dir::Cache": self.folder / "cache",
            "Acquire::GzipIndexes": "false",
            "Acquire::Languages": "none",
        }
        lines = [f'{key} "{value}";' for key, value in options.items()]
        # The machine's update hooks act on the machine's own apt folders.
        lines += ["#clear APT::Update::Post-Invoke;", "#clear APT::Update::Post-Invoke-Success;"]
        write_text(self.configuration, "\n".join(lines) + "\n")
        wanted = f"-oAPT::Architectures={self.architectures}"
        run(["apt-get", "-c", self.configuration, wanted, "update", "--error-on=any"])
        self.updated.touch()
