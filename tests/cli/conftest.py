import json
import shutil

import pytest

from harness import ROOT, TARGETS, build_toolkit, output


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """A folder with the toolkit for each CPU."""
    folder = tmp_path_factory.mktemp("built")
    for cpu in TARGETS:
        build_toolkit(folder, cpu)
    return folder


@pytest.fixture
def index(built, tmp_path):
    path = tmp_path / "known.db"
    output("index", path, built / "x86_64.elf", "--library", "toolkit", "--version", "1.0")
    return path


@pytest.fixture
def make_model(tmp_path):
    """Copies the default model with other settings, which makes it another model."""

    def make(**settings):
        folder = shutil.copytree(ROOT / "models/default", tmp_path / "model")
        config = json.loads((folder / "config.json").read_text())
        config["ebm"].update(settings)
        (folder / "config.json").write_text(json.dumps(config))
        return folder

    return make
