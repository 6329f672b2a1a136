"""Guards the accuracy, on programs built from Debian's sources that ebm has never learnt from.

The first run downloads and builds them. The floors lie just under what is measured: raise them when ebm gets better.
"""

import shutil
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from accuracy.builds import CACHE, Build, Edit, fetch_sources, program
from accuracy.libraries import RECIPES
from accuracy.scores import Ebm, Pair, read_symbols
from inlined import measure as measure_inlined
from safetensors.numpy import load_file, save_file

from corpus.reserved import is_reserved
from corpus.settings import Setting
from harness import EBM, ROOT, output, rows, tool

pytestmark = pytest.mark.unsanitized


class Figures(NamedTuple):
    functions: int  # that recall and MRR are taken over
    precision: float
    recall: float
    model_mrr: float


def build(setting, libraries=("lua5.4", "libyaml"), **options):
    return Build(libraries, Setting.parse(setting), **options)


REFERENCE = build("x86_64-gcc-O2")
THUMB = build("thumb-gcc-O2")
MIPS = build("mips-gcc-O2")
OLD_LUA = build("x86_64-gcc-O2", ("lua5.3",))
FLOORS = {
    "another level": (build("x86_64-gcc-O0"), Figures(490, 0.994, 0.957, 0.94)),
    "Thumb": (THUMB, Figures(490, 0.993, 0.988, 0.985)),
    "MIPS": (MIPS, Figures(490, 0.994, 0.992, 0.985)),
    "LTO": (build("x86_64-gcc-O2", lto=True), Figures(390, 0.985, 0.983, 0.938)),
    "another version": (OLD_LUA, Figures(320, 0.944, 0.969, 0.941)),
}
# Takes out a bounds check.
UNFIX = Edit("lua5.4", "src-lstrlib", 'luaL_argcheck(L, pos <= ld, 3, "initial position out of string");', "")
FIXED_FUNCTION = "str_unpack"


@pytest.fixture(scope="module", autouse=True)
def sources():
    fetch_sources([*REFERENCE.libraries, *OLD_LUA.libraries])


def stripped(made):
    return program(made).with_suffix(".stripped")


def shortfalls(case, *options):
    """Each figure that is under its floor."""
    target, floors = FLOORS[case]
    pair = Pair(Ebm(EBM, options), program(REFERENCE), program(target), sized_by=program(REFERENCE))
    figures = Figures(len(pair.findable), *pair.match(), pair.model_mrr())
    print(case, figures)
    return {name for name, figure, floor in zip(Figures._fields, figures, floors, strict=True) if figure < floor}


@pytest.mark.parametrize("case", FLOORS)
def test_names_are_as_good_as_they_were(case):
    assert not shortfalls(case)


@pytest.fixture(scope="module")
def shuffled_model(tmp_path_factory):
    folder = shutil.copytree(ROOT / "models/default", tmp_path_factory.mktemp("shuffled") / "model")
    random = np.random.default_rng(0)
    weights = load_file(folder / "model.safetensors")
    shuffled = {name: random.permutation(each.ravel()).reshape(each.shape) for name, each in sorted(weights.items())}
    save_file(shuffled, folder / "model.safetensors")
    return folder


@pytest.mark.parametrize("case", FLOORS)
def test_shuffled_weights_fall_below_the_floors(case, shuffled_model):
    assert "model_mrr" in shortfalls(case, "--model", str(shuffled_model), "--precision", "int8")


def test_the_libraries_may_not_be_trained_on():
    assert all(map(is_reserved, RECIPES))


@pytest.mark.parametrize("case", FLOORS)
def test_neither_names_nor_order_give_the_answer_away(case):
    target, _ = FLOORS[case]
    assert read_symbols(stripped(target)) == []
    ours, theirs = dict(read_symbols(program(target))), dict(read_symbols(program(REFERENCE)))
    # Each of these is in a file of its own.
    openers = [name for name in ours if name.startswith("luaopen_") and name in theirs]
    assert sorted(openers, key=ours.get) != sorted(openers, key=theirs.get)


def test_identify_tells_the_version(tmp_path):
    index = tmp_path / "known.db"
    for version in ("5.3.6", "5.4.4"):
        known = program(replace(REFERENCE, libraries=(f"lua{version[:3]}",)))
        output("index", index, known, "--library", "lua", "--version", version)
    output(
        "index", index, program(replace(REFERENCE, libraries=("libyaml",))), "--library", "yaml", "--version", "0.2.5"
    )

    def components(target):
        return sorted((row["library"], row["version"]) for row in rows("identify", index, stripped(target)))

    assert components(THUMB) == [("lua", "5.4.4"), ("yaml", "0.2.5")]
    assert components(OLD_LUA) == [("lua", "5.3.6")]


def test_diff_finds_a_fix_of_one_line_and_nothing_else():
    changes = rows("diff", stripped(replace(REFERENCE, edit=UNFIX)), stripped(REFERENCE))
    address = dict(read_symbols(program(REFERENCE)))[FIXED_FUNCTION]
    assert [(row["status"], row["new_address"]) for row in changes] == [("changed", hex(address))]


@pytest.mark.parametrize("target", [THUMB, MIPS], ids=["Thumb", "MIPS"])
@pytest.mark.parametrize(("edit", "verdict"), [(UNFIX, "vulnerable"), (None, "fixed")], ids=["without", "with"])
def test_scan_judges_that_fix_on_another_cpu(target, edit, verdict):
    target = replace(target, edit=edit)
    sides = "--vulnerable", stripped(replace(REFERENCE, edit=UNFIX)), "--fixed", stripped(REFERENCE)
    address = dict(read_symbols(program(target)))[FIXED_FUNCTION]
    found = rows("scan", *sides, stripped(target))
    assert [(row["verdict"], row["address"]) for row in found] == [(verdict, hex(address))]


def test_the_callees_listed_as_inlined_are_those_in_the_dwarf(tmp_path):
    (tmp_path / "lua5.4-deb-multiarch.h").write_text('#define DEB_HOST_MULTIARCH "any"\n')
    for level in "O0", "O2":
        source = CACHE.source("lua5.4") / "src/lstrlib.c"
        tool("gcc", f"-{level}", "-g", "-shared", "-fPIC", "-I", tmp_path, source, "-o", tmp_path / level)
    listed, right, inlined = measure_inlined(EBM, tmp_path / "O0", tmp_path / "O2")
    print(listed, right, inlined)
    assert right >= 0.95 * listed and right >= 0.44 * inlined > 15
