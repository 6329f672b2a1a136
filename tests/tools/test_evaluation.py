"""Tests of `tools/corpus --test-libraries`, on small stand-ins for the libraries. They use no network."""

import csv

import pytest

from corpus import cli, evaluation, recipes
from corpus.layout import Layout
from corpus.objects import read_definitions
from corpus.settings import PAPER, Setting

SETTINGS = (Setting.parse("x86_64-gcc-O0"), Setting.parse("x86_64-clang-O2-all"))
NAMES = {f"secret{number}" for number in range(6)}


@pytest.fixture
def layout(tmp_path, monkeypatch):
    """Every library is laid out as LibTomCrypt is, and needs only the native compilers."""
    for module in (cli, evaluation):
        monkeypatch.setattr(module, "PAPER", SETTINGS)
    monkeypatch.setattr(cli, "require_packages", lambda *_: None)
    layout = Layout(tmp_path)
    for library in recipes.RECIPES:
        monkeypatch.setitem(recipes.RECIPES, library, recipes.configure_libtomcrypt)
        (layout.source(library) / "src").mkdir(parents=True)
        for name in NAMES:
            (layout.source(library) / f"src/{name}.c").write_text(f"int {name}(int x) {{ return x + 1; }}\n")
    return layout


def build(layout, *words):
    return cli.main(["--test-libraries", "--out", str(layout.root), *words])


def listed(layout):
    return list(csv.DictReader(layout.manifest.read_text().splitlines(), delimiter="\t"))


def functions(layout, row):
    return read_definitions(layout.root / row["path"])[""].functions & NAMES


def test_the_settings_are_those_of_the_paper():
    native = ["gcc-O0", "gcc-O1", "gcc-O2", "gcc-O3", "clang-O0", "clang-O2", "clang-O3"]
    native += ["clang-O2-sub", "clang-O2-bcf", "clang-O2-fla", "clang-O2-all"]
    expected = {f"x86_64-{name}" for name in native} | {"thumb-gcc-O2", "ppc-gcc-O2", "mips-gcc-O2"}
    assert {setting.name for setting in PAPER} == expected


def test_each_setting_gives_a_listed_program_that_hides_its_names(layout):
    assert build(layout, "--only", "gmp") == 0
    for row, setting in zip(listed(layout), SETTINGS, strict=True):
        stem = f"programs/gmp-{setting.name}"
        assert list(row) == ["path", "stripped", "project", "setting", "split"]
        assert list(row.values()) == [f"{stem}.elf", f"{stem}.stripped", "gmp", setting.name, "test"]
        assert functions(layout, row) == NAMES
        assert b"secret" not in (layout.root / row["stripped"]).read_bytes()


def test_a_share_of_openssl_never_passes_for_the_whole(layout):
    assert build(layout, "--only", "openssl", "--openssl-percent", "50") == 0
    first, second = (functions(layout, row) for row in listed(layout))
    assert set() < first == second < NAMES
    inodes = {path: path.stat().st_ino for path in layout.root.glob("objects/**/*.o")}

    assert build(layout, "--only", "openssl") == 0
    assert [functions(layout, row) for row in listed(layout)] == [NAMES, NAMES]
    assert inodes and all(path.stat().st_ino == inode for path, inode in inodes.items())


def test_a_file_that_does_not_compile_fails_its_programs_until_it_is_mended(layout, capsys):
    source = layout.source("gmp") / "src/secret3.c"
    mended = source.read_text()
    source.write_text("not C")
    assert build(layout, "--only", "gmp") == 1
    assert "secret3.c" in capsys.readouterr().err
    assert listed(layout) == []
    source.write_text(mended)
    assert build(layout, "--only", "gmp") == 0
    assert len(listed(layout)) == len(SETTINGS)


def test_training_data_does_not_go_into_the_folder_of_the_test_libraries(layout, capsys):
    assert build(layout, "--only", "gmp") == 0
    assert cli.main(["--out", str(layout.root)]) == 1
    assert "holds the test libraries" in capsys.readouterr().err
    assert {row["split"] for row in listed(layout)} == {"test"}


def test_the_test_libraries_do_not_go_into_a_training_corpus(layout, capsys):
    layout.program_manifest.parent.mkdir()
    layout.program_manifest.touch()
    assert build(layout) == 1
    assert "holds a training corpus" in capsys.readouterr().err
    assert not layout.manifest.exists()
