"""Tests of the obfuscated settings of tools/corpus, on programs that run here."""

import re
from itertools import product
from pathlib import Path
from random import Random
from statistics import median

import pytest

from corpus.compiler import compile_object, obfuscate
from corpus.ir import Block, Function
from corpus.settings import OBFUSCATED, STAGES, Setting
from corpus.system import run
from corpus.transforms import IDENTITIES, flatten_control_flow
from harness import rows

FIXTURES = Path(__file__).with_name("fixtures")
OPERATIONS = {"add": int.__add__, "sub": int.__sub__, "and": int.__and__, "or": int.__or__, "xor": int.__xor__}


def build(folder, setting, source="workout.c", pic=True):
    program = folder / setting.name
    compile_object(program.with_suffix(".o"), setting, ["-fPIE" if pic else "-fno-pic"], source, FIXTURES)
    run(["gcc", "-pie" if pic else "-no-pie", program.with_suffix(".o"), "-o", program])
    return program


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("obfuscated")
    return {name: build(folder, Setting("x86_64", "clang", "O2", name)) for name in ("", *STAGES)}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    printed = run([build(tmp_path_factory.mktemp("gcc"), Setting.parse("x86_64-gcc-O0"))])
    assert len(set(printed.splitlines())) == 200
    return printed


def own_functions(program):
    lines = run(["nm", "--defined-only", program.with_suffix(".o")]).splitlines()
    return {name for _, kind, name in map(str.split, lines) if kind in "tT"}


def block_counts(program):
    names = own_functions(program)
    return {row["name"]: row["blocks"] for row in rows("functions", program) if row["name"] in names}


@pytest.mark.parametrize("obfuscation", STAGES)
def test_an_obfuscated_program_computes_the_same_results(programs, results, obfuscation):
    assert programs[obfuscation].read_bytes() != programs[""].read_bytes()
    assert run([programs[obfuscation]]) == results


@pytest.mark.parametrize("level", ["O0", "O1", "O2", "O3", "Os"])
def test_other_levels_and_seeds_compute_the_same_results(tmp_path, results, level):
    program = build(tmp_path, Setting("x86_64", "clang", level, "all"), "./workout.c", pic=False)
    assert run([program]) == results


def test_all_three_triple_the_median_block_count(programs):
    plain, obfuscated = block_counts(programs[""]), block_counts(programs["all"])
    assert plain.keys() == obfuscated.keys() == own_functions(programs[""])
    assert median(obfuscated.values()) >= 3 * median(plain.values())


@pytest.mark.parametrize("obfuscation", ["bcf", "fla", "prefla"])
def test_control_flow_transforms_reach_the_binary(programs, obfuscation):
    assert sum(block_counts(programs[obfuscation]).values()) >= 1.5 * sum(block_counts(programs[""]).values())


@pytest.mark.parametrize(("operation", "bits"), list(product(IDENTITIES, [8, 16, 32, 64])))
def test_the_code_generator_does_not_undo_a_substitution(operation, bits):
    # Each name has its own seed, so these functions go through every identity.
    names = [f"f{number}" for number in range(24)]
    body = f"(i{bits} %b, i{bits} %c) {{\nentry:\n  %a = {operation} i{bits} %b, %c\n  ret i{bits} %a\n}}\n"
    module = obfuscate("".join(f"define i{bits} @{name}{body}" for name in names), "sub", "seed")
    functions = run(["llc", "-O2", "-mtriple=x86_64"], text=module).split("\tret")[:-1]
    assert len(functions) == len(names)
    for function in functions:
        assert len(re.findall(r"\t(add|sub|neg|not|and|or|xor|lea)[bwlq]\t", function)) >= 2, function


@pytest.mark.parametrize("operation", IDENTITIES)
def test_identities_hold(operation):
    for identity, b, c, r in product(IDENTITIES[operation], range(-8, 8), range(-8, 8), (-5, 0, 6)):
        values = {"b": b, "c": c, "r": r, "0": 0, "-1": -1}
        for letter, step, first, second in re.findall(r"(\w)=(\w+) (\S+) ([^;]+)", identity):
            values[letter] = OPERATIONS[step](values[first], values[second])
        assert values["a"] == OPERATIONS[operation](b, c), identity


def test_flattened_blocks_are_reached_through_the_dispatcher_alone():
    terminators = {"%entry": "br label %loop", "%loop": "br i1 %again, label %loop, label %end", "%end": "ret void"}
    function = Function("f", [Block(label, ["call void @g()", last]) for label, last in terminators.items()])
    flatten_control_flow(function, Random(1))
    entering = [block for block in function.blocks if re.search("label %(loop|end)", block.instructions[-1])]
    assert [block.instructions[-1].split()[0] for block in entering] == ["switch"]


def test_encrypted_strings_are_not_in_the_file(programs):
    assert [name for name in ("", "str", "hikari") if b"%%1 = %g" in programs[name].read_bytes()] == [""]


def test_functions_are_shuffled(programs):
    plain, shuffled = list(block_counts(programs[""])), list(block_counts(programs["sub"]))
    assert plain != shuffled
    assert sorted(plain) == sorted(shuffled)


def test_builds_repeat_and_follow_their_seed(tmp_path, programs):
    first = programs["all"].with_suffix(".o").read_bytes()
    assert build(tmp_path, OBFUSCATED[-1]).with_suffix(".o").read_bytes() == first
    for setting in OBFUSCATED:
        compile_object(tmp_path / "shared.o", setting, ["-fPIE"], "workout.c", FIXTURES, tmp_path / "kept.ll")
    assert (tmp_path / "shared.o").read_bytes() == first
    module = (tmp_path / "kept.ll").read_text()
    assert obfuscate(module, "bcf fla sub", "one") != obfuscate(module, "bcf fla sub", "another")
