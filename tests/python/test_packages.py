"""Makes the wheel and the Debian package of the build under test, and runs the Python tests on the installed wheel."""

import re
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

import firmware
from harness import EBM, ROOT, build_toolkit, output, tool

BUILD = Path(EBM).parent
OF_THE_SYSTEM = {"libc", "libm", "libz", "libstdc++", "libgcc_s"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It has the toolkit, and a starter of that alone."""
    folder = tmp_path_factory.mktemp("packages")
    build_toolkit(folder, "x86_64")
    output("index", folder / "full.db", folder / "x86_64.o", "--library", "toolkit", "--version", "1.0")
    output("db", "pack", folder / "full.db", folder / "starter.db")
    return folder


def package(kind, folder, starter="starter.db"):
    command = [sys.executable, ROOT / "tools/package", kind, "--build", BUILD, "--starter", starter, "-o", "dist"]
    return subprocess.run([*command, "--level=0"], cwd=folder, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def wheel(folder):
    assert package("wheel", folder).stderr == ""
    (path,) = folder.glob("dist/ebm-*-py3-none-manylinux_2_*.whl")
    return path


@pytest.fixture(scope="module")
def environment(folder, wheel):
    """A new one. It borrows pytest and NumPy from the tests' own."""
    new = folder / "environment"
    tool(sys.executable, "-m", "venv", "--without-pip", new)
    (next(new.glob("lib/*/site-packages")) / "tests.pth").write_text(sysconfig.get_path("purelib"))
    tool(new / "bin/python", "-m", "pip", "install", "--no-index", "--no-compile", "--quiet", wheel)
    return new


def test_the_python_tests_pass_on_the_installed_wheel(environment, folder):
    command = [environment / "bin/python", "-m", "pytest", "-p", "no:cacheprovider", "--basetemp", folder / "tests"]
    done = subprocess.run([*command, ROOT / "tests/python/installed"], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_command_finds_its_starter_and_uses_its_own_libraries(environment, folder):
    (folder / "a.xar").write_bytes(firmware.archive({"a": (folder / "x86_64.stripped").read_bytes()}, "xar"))
    logged = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": str(folder / "log")}
    assert "toolkit" in tool(environment / "bin/ebm", "name", folder / "a.xar", env=logged)
    log = next(folder.glob("log.*")).read_text().rpartition("find library=libebm")[2]
    loaded = {Path(path) for path in re.findall(r"calling init: (\S+/\S*lib\S+)", log)}
    assert "ebm-libarchive.so.13" in {path.name for path in loaded}
    outside = {path.name.partition(".")[0] for path in loaded if not path.is_relative_to(environment)}
    assert outside - {"ld-linux-x86-64", "ld-linux-aarch64"} <= OF_THE_SYSTEM


def test_the_wheel_has_the_licence_of_each_library(wheel):
    with zipfile.ZipFile(wheel) as files:
        names = files.namelist()
        licences = {Path(name).name: files.read(name) for name in names if "/licenses/" in name}
    bundled = {stem for name in names for stem in re.findall(r"/ebm-(lib(?:icu|[a-z]+))", name)}
    assert len(bundled) > 10
    for stem in (*bundled, "libiberty", "libxxhash", "llvm", "capstone", "LGPL-3", "GPL-3", "LICENSE"):
        assert any(name.startswith(stem) and len(text) > 500 for name, text in licences.items()), stem
    assert b"toolkit 1.0" in licences["NOTICE"]
    assert re.search(r"^elfutils=\S+$", wheel.with_name("sources.txt").read_text(), re.MULTILINE)


def test_the_debian_package_has_the_program_and_the_python_package(folder):
    assert package("deb", folder).stderr == ""
    (deb,) = folder.glob("dist/ebm_*.deb")
    tool("dpkg-deb", "--extract", deb, folder / "root")
    assert "toolkit" in tool(folder / "root/usr/bin/ebm", "name", folder / "x86_64.stripped", env={})
    script = "import ebm; print(ebm.name('x86_64.stripped')[0].library)"
    site = {"PYTHONPATH": "root/usr/lib/python3/dist-packages"}
    assert tool(sys.executable, "-S", "-c", script, cwd=folder, env=site) == "toolkit\n"


def test_a_missing_or_unfit_starter_is_refused(folder):
    for starter in "absent.db", "x86_64.o":
        done = package("wheel", folder, starter)
        (line,) = done.stderr.splitlines()
        assert done.returncode == 1 and "the starter is unfit" in line and starter in line
