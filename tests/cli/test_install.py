import os
import re
import shutil

import pytest

from harness import ROOT, output, tool

pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation from a copy of the sources, which is then deleted."""
    folder = tmp_path_factory.mktemp("install")
    shutil.copytree(ROOT, folder / "clone", ignore=shutil.ignore_patterns(".*", "build", "__pycache__"))
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "BUILD"))}
    tool("make", "install", f"PREFIX={folder / 'prefix'}", cwd=folder / "clone", env=environment)
    shutil.rmtree(folder / "clone")
    return folder / "prefix"


def test_the_installed_program_matches(built, prefix):
    words = ("match", built / "x86_64.o", built / "x86_64.stripped")
    assert tool(prefix / "bin/ebm", *words, env={}).endswith("Named 10 of 10 functions\n")


def test_the_library_exports_its_header_and_nothing_else(prefix):
    headers = "".join(path.read_text() for path in (prefix / "include").iterdir())
    exported = tool("llvm-nm", "--dynamic", "--defined-only", "--just-symbol-name", next(prefix.rglob("libebm.so")))
    assert set(exported.split()) == set(re.findall(r"^EBM_API [^(]*?(\w+)\(", headers, re.MULTILINE))


def test_the_example_in_the_manual_builds_with_pkg_config(built, prefix, tmp_path):
    (example,) = re.findall(r"```c\n(.*?)```", (ROOT / "docs/library.md").read_text(), re.DOTALL)
    (tmp_path / "example.c").write_text(example)
    library = next(prefix.rglob("ebm.pc")).parent.parent
    environment = os.environ | {"PKG_CONFIG_PATH": str(library / "pkgconfig"), "LD_LIBRARY_PATH": str(library)}
    flags = tool("pkg-config", "--cflags", "--libs", "ebm", env=environment).split()
    tool("cc", "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "example.c", *flags, cwd=tmp_path)
    files = (built / "x86_64.o", built / "x86_64.stripped")
    table = output("match", *files).splitlines()[1:-1]
    expected = [f"{line.split()[0]} {line.split()[-1]}" for line in table]
    assert tool(tmp_path / "a.out", *files, env=environment).splitlines() == expected != []
