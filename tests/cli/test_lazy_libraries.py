"""The libraries that ebm loads only when it uses them."""

import os

import pytest

from harness import EBM, output, refusal, rows, run, tool
from packages import tar

pytestmark = pytest.mark.unsanitized
LAZY = "libarchive.so.13", "libpq.so.5", "libmpi.so.40"


@pytest.fixture
def without(tmp_path):
    """An environment in which none of them can be loaded."""
    for name in LAZY:
        (tmp_path / name).touch()
    return os.environ | {"LD_LIBRARY_PATH": str(tmp_path)}


def test_ordinary_work_needs_none_of_them(built, index, without):
    assert not any(name in tool("ldd", EBM) for name in LAZY)
    assert output("match", index, built / "x86_64.stripped", env=without).endswith("Named 10 of 10 functions\n")


def test_work_that_needs_one_says_which(built, index, without, tmp_path):
    url = "postgresql://ann:secret@%2Fabsent/known"
    line = refusal("db", "list", url, env=without)
    assert line.startswith("ebm: postgresql://ann@%2Fabsent/known: needs the library libpq.so.5")
    launched = without | {"OMPI_COMM_WORLD_SIZE": "2"}
    assert "libmpi.so.40" in refusal("train", "corpus.tsv", "--steps=1", "-o", tmp_path / "model", env=launched)

    package = tar({"program": (built / "arm.stripped").read_bytes()})
    for name, contents in ("a.tar", package), ("embedded", b"ACME".ljust(512, b"\0") + package):
        (tmp_path / name).write_bytes(contents)
        assert rows("functions", tmp_path / name)
        done = run("identify", index, tmp_path / name, env=without)
        assert done.returncode == 1 and "not read: needs the library libarchive.so.13" in done.stdout
