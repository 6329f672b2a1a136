"""What pip calls to install ebm from its source. The wheel that it gets uses this machine's own libraries."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from corpus.system import CorpusError, run
from package.tree import ROOT, install
from package.wheel import metadata, write_wheel

# The variables by which pip isolates a build. They would mislead the pip that fetches Capstone.
PIPS_OWN = ("PYTHONPATH", "PYTHONNOUSERSITE", "PEP517_", "_PYPROJECT_HOOKS_", "PIP_BUILD_TRACKER")


def make(*words: str) -> None:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(PIPS_OWN)}
    # A newer compiler's warning must not stop a user.
    environment.setdefault("OPTIONS", "-DEBM_WERROR=OFF")
    if subprocess.run(["make", *words, f"PYTHON={sys.executable}"], cwd=ROOT, env=environment, check=False).returncode:
        raise CorpusError("the build failed; on Debian 12, tools/install-packages in ebm's source adds what it needs")


def build_wheel(
    wheel_directory: str, config_settings: dict[str, str] | None = None, metadata_directory: str | None = None
) -> str:
    """It builds the starter too, unless the setting `starter` is the full path of one."""
    given = (config_settings or {}).get("starter")
    try:
        if given and not (os.path.isabs(given) and os.path.isfile(given)):
            raise CorpusError(f"{given}: is not the full path of a file")
        with tempfile.TemporaryDirectory() as folder:
            build = Path(folder, "build")
            make("all" if given else "starter", f"BUILD={build}")
            tree = install(build, Path(given or build / "starter.db"), Path(folder))
            return write_wheel(tree, Path(wheel_directory)).name
    except (CorpusError, OSError) as error:
        sys.exit(f"ebm: {error}")


def build_sdist(sdist_directory: str, config_settings: dict[str, str] | None = None) -> str:
    """The last commit."""
    (version,) = re.findall(r"project\(ebm VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())
    path = Path(sdist_directory, f"ebm-{version}.tar.gz").absolute()
    information = f"--add-virtual-file=ebm-{version}/PKG-INFO:{metadata(version, ['LICENSE'])}"
    run(["git", "archive", f"--prefix=ebm-{version}/", information, "-o", path, "HEAD"], ROOT)
    return path.name
