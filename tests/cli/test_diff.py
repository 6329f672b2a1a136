import functools

import pytest

from harness import FIXTURES, TARGETS, output, refusal, rows, symbols, tool

# Each kind of file: the target, the compiler's options, and the linker's or None for an object.
KINDS = {
    **{cpu: (target, ["-fPIC"], ["-shared"]) for cpu, target in TARGETS.items() if cpu != "ppc"},
    "ppc-object": (TARGETS["ppc"], ["-fno-pic"], None),
    "thumb": ("thumbv7-linux-gnueabihf", ["-fPIC"], ["-shared"]),
    "ppc64le": ("powerpc64le-linux-gnu", ["-fPIC"], ["-shared"]),
    "riscv64": ("riscv64-linux-gnu", ["-fPIC", "-mno-relax"], ["-shared"]),
    "x86-absolute": (TARGETS["x86"], ["-fno-pic"], ["-shared", "-znotext", "--image-base=0x8048000"]),
    "x86_64-object": (TARGETS["x86_64"], [], None),
    "coff": ("x86_64-windows-gnu", [], None),
    "mach-o": ("arm64-apple-macos11", [], None),
}
EDITED = {"table", "pointers", "constant", "string", "field", "variable", "condition", "import", "callee", "switch"}


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parsers")

    @functools.cache
    def make(kind, *macros):
        target, options, link = KINDS[kind]
        path = folder / "-".join([kind, *macros, "parser.o"])
        options = [f"--target={target}", "-O2", "-fno-builtin", "-fvisibility=hidden", *options]
        tool("clang", *options, *(f"-D{macro}" for macro in macros), "-c", FIXTURES / "parser.c", "-o", path)
        if link is None:
            return path
        tool("ld.lld", *link, path, "-o", path.with_suffix(".elf"))
        tool("llvm-strip", path.with_suffix(".elf"), "-o", path.with_suffix(".stripped"))
        return path.with_suffix(".elf")

    return make


@pytest.mark.parametrize("kind", KINDS)
def test_what_only_moved_is_the_same(build, kind):
    assert [(row["status"], row["name"]) for row in rows("diff", build(kind), build(kind, "MOVED"))] == [
        ("added", "spare")
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_edit_shows(build, kind):
    found = rows("diff", build(kind), build(kind, "MOVED", "CHANGE_ALL"))
    changed = [row for row in found if row["status"] == "changed"]
    assert {row["name"] for row in changed} == {f"has_{name}" for name in EDITED}
    assert all(row["differences"] for row in changed)


@pytest.mark.parametrize("kind", ["x86_64", "arm64", "mips"])
def test_stripped_builds_are_paired_as_their_symbols_say(build, kind):
    old, new = build(kind), build(kind, "MOVED", "CHANGE_ALL")
    found = rows("diff", "--all", old.with_suffix(".stripped"), new.with_suffix(".stripped"))
    pairs = {(row["old_address"], row["new_address"]): row["status"] for row in found}
    before, after = symbols(old), symbols(new)
    for name in before:
        assert pairs[hex(before[name]), hex(after[name])] == ("changed" if name.startswith("has_") else "same"), name
    assert pairs[None, hex(after["spare"])] == "added"


def test_differences_name_the_instructions(build):
    old, new = build("x86_64"), build("x86_64", "CHANGE_ALL")
    found = {row["name"]: row for row in rows("diff", old, new)}
    (constant,) = found["has_constant"]["differences"]
    assert hex(100003) in constant["old"]["text"] and hex(100005) in constant["new"]["text"]
    (string,) = found["has_string"]["differences"]
    assert (string["old"]["note"], string["new"]["note"]) == ('"out of room"', '"out of rooM"')
    text = output("diff", old, new)
    assert any(line.startswith("+") and hex(100005) in line for line in text.splitlines())
    assert text.endswith("10 changed, 0 added, 0 removed, 3 same\n")
    assert "@@" not in output("diff", "--brief", old, new)
    assert output("diff", old, new, "--threads", "1") == text


def test_removed_functions_have_no_new_address(build):
    (row,) = rows("diff", build("arm", "MOVED"), build("arm"))
    assert (row["status"], row["new_address"]) == ("removed", None)


def test_builds_for_two_cpus_are_refused(build):
    assert "another CPU" in refusal("diff", build("x86_64"), build("arm64"))
