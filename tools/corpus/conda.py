"""Unpacks one of conda-forge's packages, through the machine's own client."""

import shutil
from pathlib import Path

from corpus.system import CorpusError, run


def unpack_conda(tree: Path, spec: str, packages: Path, platform: str | None = None) -> None:
    """Downloads go into `packages`. With no platform, it is the machine's."""
    client = shutil.which("micromamba") or shutil.which("conda")
    if not client:
        raise CorpusError("neither micromamba nor conda is installed")
    # The user's settings name the mirror, but the user's package cache and list of environments stay as they are.
    settings = {"CONDA_PKGS_DIRS": str(packages), "CONDA_REGISTER_ENVS": "false", "MAMBA_REGISTER_ENVS": "false"}
    if platform:
        settings |= {"CONDA_SUBDIR": platform, "CONDA_OVERRIDE_OSX": "15"}
    options = ["--yes", "--quiet", "--no-deps", "--override-channels", "--channel", "conda-forge"]
    run([client, "create", *options, "--prefix", tree, spec], variables=settings)
