"""The sentence sees through the obfuscations of tools/corpus, and leaves a programmer's own dispatchers alone."""

import json
import shutil
from pathlib import Path

import pytest

from corpus.compiler import compile_object
from corpus.settings import Setting
from harness import output, rows

FIXTURES = Path(__file__).with_name("fixtures")
# A compiler may merge two of the six calls.
FEWEST_CALLS = 5
pytestmark = pytest.mark.unsanitized


@pytest.fixture(scope="module")
def first_model(tmp_path_factory):
    """The default model, which states sentence version 1."""
    folder = shutil.copytree(Path(__file__).parents[2] / "models/default", tmp_path_factory.mktemp("first") / "model")
    config = json.loads((folder / "config.json").read_text())
    config["ebm"]["sentence_version"] = 1
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def build(folder, name):
    compile_object(folder / f"{name}.o", Setting.parse(name), ["-fPIE"], "steered.c", FIXTURES)
    return folder / f"{name}.o"


def described(path, *flags):
    return {row["name"]: row for row in rows("functions", path, "--sentences", *flags)}


def count(words, start):
    return sum(word.startswith(start) for word in words)


@pytest.mark.parametrize(
    "name",
    [
        *(f"x86_64-clang-O2-{obfuscation}" for obfuscation in ("fla", "bcf", "prefla", "prebcf", "ind")),
        *(f"{cpu}-clang-O2-prefla" for cpu in ("x86", "arm64", "thumb", "mips", "riscv64")),
        "arm64-clang-O2-prebcf",
        "ppc-clang-O2-prebcf",
        "arm64-clang-O2-ind",
        "x86_64-clang-O0-fla",
    ],
)
def test_an_obfuscation_leaves_no_words(tmp_path, first_model, name):
    path = build(tmp_path, name)
    words = described(path)["branches"]["sentence"].split()
    assert [word for word in words if word.startswith(("#h", "mul", "switch", "ld4.g", "ld8.g"))] == []
    assert [word for word in words if word in ("#71", "#41", "#93")][:3] == ["#71", "#41", "#93"]
    assert count(words, "call") >= FEWEST_CALLS
    assert len(described(path, "--model", first_model)["branches"]["sentence"].split()) > len(words)


def test_keys_are_no_constants(tmp_path):
    assert set(described(build(tmp_path, "x86_64-clang-O2-prefla"))["branches"]["constants"]) == {
        "0x29",
        "0x47",
        "0x5d",
    }


@pytest.mark.parametrize("name", ["x86_64-clang-O2", "x86_64-gcc-O0", "arm64-clang-O2"])
def test_ordinary_code_keeps_its_words(tmp_path, first_model, name):
    path = build(tmp_path, name)
    assert described(path) == described(path, "--model", first_model)


def test_a_corpus_has_the_version_of_its_model(tmp_path, first_model):
    path = build(tmp_path, "x86_64-clang-O2-fla")
    (tmp_path / "manifest.tsv").write_text(f"path\tproject\tsetting\n{path}\tkit\tO2\n")
    for version, flags in (2, ()), (1, ("--model", first_model)):
        output("corpus", tmp_path / "manifest.tsv", "-o", tmp_path / f"{version}.tsv", *flags)
        header, *lines = (tmp_path / f"{version}.tsv").read_text().splitlines()
        assert header == f"#ebm-corpus 1 sentence {version}"
        assert described(path, *flags)["branches"]["sentence"] in [line.split("\t")[5] for line in lines]
