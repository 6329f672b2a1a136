"""What `ebm diff` puts first, what it folds, and what it must never fold."""

import functools

import pytest

from harness import FIXTURES, TARGETS, compile_object, output, rows, symbols, tool

pytestmark = pytest.mark.unsanitized
NOISE = {
    **dict.fromkeys(["asserts", "reserves"], "line numbers"),
    **dict.fromkeys(["adds", "subtracts", "multiplies"], "offsets"),
}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")

    @functools.cache
    def make(source, cpu, *options):
        path = folder / "".join([source, cpu, *options, ".o"])
        flags = [f"--target={TARGETS[cpu]}", "-O2", "-fPIC", "-fvisibility=hidden", *options]
        tool("clang", *flags, "-c", FIXTURES / source, "-o", path)
        tool("ld.lld", "-shared", path, "-o", path.with_suffix(".so"))
        return path.with_suffix(".so")

    return make


def folds(old, new):
    return {row["name"]: ", ".join(row["folded"]) for row in rows("diff", old, new)}


@pytest.mark.parametrize("cpu", ["x86_64", "x86", "arm64", "arm", "mips"])
def test_the_patch_comes_first_and_what_follows_from_it_is_folded(build, cpu):
    old, new = build("noise.c", cpu), build("noise.c", cpu, "-DLOWER", "-DGROWN", "-DCHECKED", "-DCODE=71")
    first, second, *rest = rows("diff", old, new)
    assert (first["name"], first["new_checks"], first["new_calls"], first["new_strings"]) == ("keeps", 1, 1, 1)
    assert (second["name"], second["folded"]) == ("notes", [])
    assert {row["name"]: ", ".join(row["folded"]) for row in rest} == NOISE


@pytest.mark.parametrize("cpu", ["x86_64", "x86", "arm64", "arm", "mips"])
def test_changes_that_look_like_noise_are_not_folded(build, cpu):
    new = build("noise.c", cpu, "-DLOWER", "-DGROWN", "-DSIZE=44", "-DBUFFER=128", "-DFIELD=high")
    assert folds(build("noise.c", cpu), new) == {**NOISE, "reserves": "", "buffers": "", "bounds": ""}


def test_the_text_counts_what_is_folded(build):
    old, new = build("noise.c", "x86_64"), build("noise.c", "x86_64", "-DLOWER", "-DGROWN", "-DCHECKED", "-DCODE=71")
    text = output("diff", old, new)
    assert text.endswith(
        "5 folded, with changes only to line numbers (2), offsets (3); --all lists them\n"
        "7 changed, 0 added, 0 removed, 2 same\n"
    )
    assert text.count("\n@@") == 1 and "multiplies" not in text
    assert output("diff", old, new, "--all").count("multiplies") == 2


@pytest.mark.parametrize(
    ("cpu", "option"), [("x86_64", "-fcf-protection=branch"), ("arm64", "-mbranch-protection=standard")]
)
def test_branch_protection_is_folded(build, cpu, option):
    old, new = build("noise.c", cpu, "-fvisibility=default"), build("noise.c", cpu, "-fvisibility=default", option)
    assert set(folds(old, new).values()) == {"branch protection"}


@pytest.mark.parametrize(("macro", "kind"), [("RENAMED", "registers"), ("REFRAMED", "frame"), ("VENEER", "veneers")])
def test_other_ways_to_do_the_same_are_folded(build, macro, kind):
    old, new = build("frames.S", "arm64", "-DEDIT=0"), build("frames.S", "arm64", "-DEDIT=0", f"-D{macro}")
    assert folds(old, new) == {"work": kind}


@pytest.mark.parametrize("edit", [1, 2, 3, 4])
def test_an_edit_shows_among_them(build, edit):
    new = build("frames.S", "arm64", f"-DEDIT={edit}", "-DRENAMED", "-DREFRAMED", "-DVENEER")
    assert folds(build("frames.S", "arm64", "-DEDIT=0"), new) == {"work": ""}


@pytest.mark.parametrize("options", [[], ["-DREFRAMED", "-DVENEER"]])
@pytest.mark.parametrize("bit", [5, 22, 29])
def test_one_bit_of_an_address_shows(build, tmp_path, options, bit):
    new = build("frames.S", "arm64", "-DEDIT=0", *options)
    data = bytearray(new.read_bytes())
    page = data.index(bytes.fromhex("ffc300d1")) + 8 * 4
    data[page + bit // 8] ^= 1 << bit % 8
    (tmp_path / "patched").write_bytes(data)
    (row,) = rows("diff", build("frames.S", "arm64", "-DEDIT=0"), tmp_path / "patched")
    assert not row["folded"] and row["differences"]


def assembled(path, code):
    path.write_text(f".intel_syntax noprefix\n{code}\n")
    tool("ld.lld", "-shared", compile_object(path, path.with_suffix(".o"), "x86_64"), "-o", path.with_suffix(".so"))
    return path.with_suffix(".so")


def function(name, code):
    return f".type {name},@function\n{name}:\n{code}\n.size {name},.-{name}\n"


def test_a_getter_is_not_paired_with_a_parser(tmp_path):
    caller = ".globl caller\n" + function("caller", "push rax\ncall 1f\npop rcx\nret")
    old = assembled(tmp_path / "old.s", caller + "1: mov rax, [rdi + 8]\nret")
    new = assembled(tmp_path / "new.s", caller + "1:\n" + "imul rax, [rdi + 8]\nxor rax, rsi\n" * 60 + "ret")
    assert sorted(row["status"] for row in rows("diff", old, new)) == ["added", "changed", "removed"]


def test_functions_that_swap_places_are_the_same(tmp_path):
    def make(name, numbers):
        code = "".join(f".cfi_startproc\nimul eax, edi, {number}\nret\n.cfi_endproc\n" for number in numbers)
        return assembled(tmp_path / name, code)

    assert rows("diff", make("old.s", [1001, 1003]), make("new.s", [1003, 1001])) == []


def test_show_describes_one_function_of_a_large_file_as_the_whole_analysis_does(tmp_path):
    code = function("wanted", "push rax\ntest edi, edi\njz 1f\ncall complains\n1: call filler7\npop rcx\nret")
    code += function("complains", "push rax\ncall stops\npop rcx\nret") + function("stops", "ud2")
    code += "".join(function(f"filler{i}", ".rept 400\nmovabs rax, 1 << 40\n.endr\nret") for i in range(80))
    path = assembled(tmp_path / "large.s", code)
    (whole,) = (row for row in rows("functions", "--sentences", path) if row["name"] == "wanted")
    shown = output("show", path, "wanted")
    assert f"\n  {whole['sentence']}\n" in shown and f"{whole['size']} bytes, {whole['blocks']} blocks" in shown
    assert f"{symbols(path)['filler7']:#x}  filler7\n" in shown
    assert output("show", path, hex(symbols(path)["wanted"] + 1)) == shown


def test_show_prints_the_bytes_that_do_not_decode(tmp_path):
    path = assembled(tmp_path / "odd.s", function("odd", "push rbp\n.byte 0x0f, 0x38, 0xff, 0xc0\npop rbp\nret"))
    assert "  .bytes x0f38ffc0\n" in output("show", path, "odd")
    assert ".bytes <byte> pop" in output("show", path, "odd", "--sentence", "paper")
